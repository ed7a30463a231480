// What every view says when the server has stopped answering, or its command has ended.
import type { VNode } from 'preact';
import { clock } from './format.js';
import { useConnection } from './hooks.js';
import { Notice } from './parts.js';

export function ConnectionNotice(): VNode | null {
  const { state, heardAt, silentSince, reopen, missing } = useConnection();
  const command = reopen && <code>{reopen}</code>;
  if (state === 'ended') {
    return (
      <Notice kind="connection queued" title={`The command ended at ${clock(heardAt)}.`}>
        {missing > 0 ? 'Some of this view had not been loaded by then.' : 'This is its final state.'} To open it again:{' '}
        {command}
      </Notice>
    );
  }
  if (state === 'lost') {
    return (
      <Notice kind="connection stopped" title={`No answer since ${clock(heardAt)}.`}>
        What is shown is stale, and catches up when the server is back.
        {command && <> If its command has ended, open it again with {command}</>}
      </Notice>
    );
  }
  return silentSince ? (
    <Notice kind="connection stopped" title={`No answer from this folder's coordinator since ${clock(silentSince)}.`}>
      What is shown is what it last recorded.
    </Notice>
  ) : null;
}

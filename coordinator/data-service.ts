import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { DataHandlers } from '../proto/generated/sedfleet/v1/Data.js';
import { InputError } from '../shared/errors.js';
import { unaryHandler } from './control-service.js';
import { PUSHED_DATA } from './folders.js';
import { PushedSets } from './push/sets.js';
import { Replies } from './replies.js';
import type { Services } from './services.js';
import type { WorkRecord, WorkState } from './store/records.js';

const UNDER_WAY: WorkState[] = ['running', 'stopped', 'paused'];

export function dataHandlers(out: string, { store, folders }: Services): DataHandlers {
  const root = join(out, PUSHED_DATA);

  function checkFree(name: string): void {
    const [folder, found] = [join(root, name), folders.data(name)];
    if (found !== folder && existsSync(found)) {
      throw new InputError(`${name} would hide the data set of that name in its --data; give another --name`);
    }
    const work: WorkRecord[] = [...store.sweeps.all(), ...store.runs.all().filter(({ shared }) => !shared)];
    const user = work.find(({ state, data }) => UNDER_WAY.includes(state) && `${data}/`.startsWith(`${folder}/`));
    if (user) {
      throw new InputError(
        `${name} cannot change while ${user.folder} is ${user.state}; under another --name, only the changes are sent`,
      );
    }
  }

  const sets = new PushedSets(root, checkFree);
  const replies = new Replies(store);
  return {
    Publish: unaryHandler(({ requestId, name, files }) =>
      replies.once(
        requestId,
        () => sets.publish(name, files),
        ({ gaps }) => gaps.length === 0,
      ),
    ),
    Send: unaryHandler(async ({ pieces }) => {
      await Promise.all(pieces.map((piece) => sets.contents.receive(piece)));
      return {};
    }),
  };
}

import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { once } from 'node:events';
import { status } from '@grpc/grpc-js';
import type { ControlHandlers } from '../proto/generated/sedfleet/v1/Control.js';
import { InputError, messageOf } from '../shared/errors.js';
import { checkStages, withTeacherFiles } from '../shared/recipe/stages.js';
import type { Runs } from './runs.js';

/** With links resolved, as far as the path exists. */
const realPath = (path: string): string =>
  existsSync(path) ? realpathSync(path) : join(realPath(dirname(path)), basename(path));

/** `path` relative to `root`, which it may not leave. */
function within(root: string, path: string, what: string): string {
  const inside = relative(realPath(root), realPath(resolve(root, path)));
  if (inside.split('/')[0] === '..') throw new InputError(`${what} ${path} is outside the coordinator's folder`);
  return inside || '.';
}

export function controlHandlers(runs: Runs, folders: { data: string; out: string }): ControlHandlers {
  return {
    Submit({ request }, done) {
      try {
        const stages = withTeacherFiles(checkStages(JSON.parse(request.stages), 'the recipe'), (path) =>
          resolve(folders.out, within(folders.out, path, 'the teacher')),
        );
        const data = resolve(folders.data, within(folders.data, request.data, '--data'));
        const folder = within(folders.out, request.out, '--out');
        done(null, runs.submit({ stages, data, folder, threads: request.threads || undefined }));
      } catch (error) {
        done({
          code: error instanceof InputError ? status.INVALID_ARGUMENT : status.INTERNAL,
          details: messageOf(error),
        });
      }
    },
    async Follow(call) {
      const gone = new AbortController();
      const { signal } = gone;
      call.on('cancelled', () => gone.abort());
      try {
        for await (const event of runs.follow(call.request, signal)) {
          if (!call.write({ json: JSON.stringify(event) })) await once(call, 'drain', { signal });
        }
        call.end();
      } catch (error) {
        if (!signal.aborted) call.emit('error', { code: status.FAILED_PRECONDITION, details: messageOf(error) });
      }
    },
  };
}

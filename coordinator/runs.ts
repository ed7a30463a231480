// Starts and resumes runs.
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../shared/errors.js';
import { differences } from '../shared/recipe/layers.js';
import { stagesOf } from '../shared/recipe/load.js';
import { withTeacherFiles, type Stage } from '../shared/recipe/stages.js';
import type { Conductor, Cursor } from './conductor.js';
import type { RunResult } from './events/types.js';
import type { Folders } from './folders.js';
import type { RunSettings, Submission } from './requests.js';
import { conflictingChanges, withProgressOf } from './resubmission.js';
import { MODEL_FILE } from './run/context.js';
import { DataSource } from './run/data-source.js';
import { checkFit, performRun } from './run/run.js';
import type { Services } from './services.js';
import type { RunRecord } from './store/records.js';
import type { Store } from './store/store.js';

export const newId = (): string => randomBytes(8).toString('hex');

export const openData = (folders: Folders, path: string): DataSource => new DataSource(path, folders.boundOf(path));

/** Throws whatever can be refused from the request alone. */
export function resolveRun({ settings, data }: Submission<RunSettings>, folders: Folders): [Stage[], DataSource] {
  const source = openData(folders, folders.data(data));
  const stages = withTeacherFiles(stagesOf(settings.recipe, source.recipeLayer, settings.set), folders.teacher);
  for (const { recipe } of stages) source.dataset(recipe);
  return [stages, source];
}

/** For work that has saved nothing there yet. */
export function requireNoModel({ root }: Store, folder: string): void {
  if (!existsSync(join(root, folder, MODEL_FILE))) return;
  throw new InputError(`${join(root, folder)} holds a model from another run; use another --out`);
}

export class Runs {
  readonly going = new Map<string, RunRecord>();

  constructor(
    private readonly services: Services,
    private readonly conductor: Conductor,
  ) {}

  submit(request: Submission<RunSettings>, [stages, source] = resolveRun(request, this.services.folders)): Cursor {
    const { store, folders } = this.services;
    const { threads, device } = request;
    const [folder, data] = [folders.out(request.out), source.path];
    const path = join(store.root, folder);
    if (store.sweeps.inFolder(folder)) throw new InputError(`${path} holds a sweep; use another --out`);
    const known = store.runs.inFolder(folder);
    const cursor = known && this.conductor.cursorOf(known.id);
    // A run that has saved nothing binds nobody.
    const begun = cursor ? (this.going.get(known.id) ?? known) : known?.stages[0].progress && known;
    if (!begun) {
      requireNoModel(store, folder);
      checkFit(stages, source);
      return this.start({ id: known?.id ?? newId(), folder, stages, data, threads, device, state: 'running' }, source);
    }
    const changes = [
      ...conflictingChanges(begun.stages, stages, Boolean(cursor)),
      ...differences({ threads: begun.threads }, { threads: threads ?? begun.threads }),
      ...(cursor ? differences({ data: begun.data }, { data }) : []),
    ];
    if (changes.length > 0) {
      throw new InputError(`${path} holds a run with other settings (${changes.join('; ')}); use another --out`);
    }
    const moved = { data, device: device ?? begun.device };
    return cursor ?? this.start({ ...begun, ...moved, stages: withProgressOf(begun.stages, stages) }, source);
  }

  start(record: RunRecord, source?: DataSource): Cursor {
    const { services, going } = this;
    return this.conductor.start<RunResult>({
      record,
      put: () => services.store.runs.put(record),
      ending: (outcome) => ({ type: 'run', ...outcome }),
      async perform(signal) {
        const data = source ?? openData(services.folders, record.data);
        going.set(record.id, record);
        return performRun({ ...services, record, data, owner: record.id, signal }).finally(() => {
          going.delete(record.id);
          services.fleet.emit('capacity');
        });
      },
    });
  }
}

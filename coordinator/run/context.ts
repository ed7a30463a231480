import { join } from 'node:path';
import { MAIN_STAGE } from '../../shared/recipe/stages.js';
import { withRoom } from '../../shared/storage/room.js';
import type { EventBody } from '../events/types.js';
import type { Services } from '../services.js';
import type { RunRecord, StageRecord } from '../store/records.js';
import type { DataSource } from './data-source.js';

export const MODEL_FILE = 'model.safetensors';

export interface RunContext extends Services {
  record: RunRecord;
  data: DataSource;
  /** The id of the run, or of the sweep that it is a stage of. */
  owner: string;
  signal: AbortSignal;
  /** Follows each checkpoint. */
  onCheckpoint?(step: number): Promise<void>;
}

export interface StageContext extends RunContext {
  stage: StageRecord;
  tell(...events: EventBody[]): void;
  /** Changes the stage's record, in one transaction with the events that tell of it. */
  commit(changes: Partial<StageRecord>, ...events: EventBody[]): Promise<void>;
  /** Waits out a full disk. */
  patiently<Result>(write: () => Result | Promise<Result>): Promise<Result>;
}

export function stageContext(context: RunContext, stage: StageRecord): StageContext {
  const { record, store, signal, log } = context;
  const named = (events: EventBody[]): EventBody[] => events.map((event) => ({ ...event, stage: stage.name }));
  const patiently: StageContext['patiently'] = (write) => withRoom(write, signal, log);
  return {
    ...context,
    stage,
    patiently,
    tell: (...events) => store.append(record.id, ...named(events)),
    commit: (changes, ...events) =>
      patiently(() => {
        const stages = record.stages.map((other) => (other === stage ? { ...stage, ...changes } : other));
        store.commit(record.id, () => store.runs.put({ ...record, stages }), named(events));
        Object.assign(stage, changes);
      }),
  };
}

type Place = Pick<RunContext, 'store' | 'record'>;

export const stageFolder = ({ store, record }: Place, { name, folder }: StageRecord): string =>
  join(store.root, folder ?? (name === MAIN_STAGE ? record.folder : join(record.folder, 'stages', name)));

export const modelPath = (place: Place, stage: StageRecord): string => join(stageFolder(place, stage), MODEL_FILE);

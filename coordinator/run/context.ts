import { join } from 'node:path';
import type { Device } from '../../shared/engine/devices.js';
import { MAIN_STAGE, type Stage } from '../../shared/recipe/stages.js';
import type { EventBody } from '../events/types.js';
import type { Fleet } from '../fleet/fleet.js';
import type { RunRecord, StageRecord, Store } from '../store/store.js';

export const MODEL_FILE = 'model.safetensors';

export interface RunContext {
  record: RunRecord;
  folder: string;
  store: Store;
  fleet: Fleet;
  /** The coordinator's own, for features and for a sharded stage's update. */
  device: Device;
  signal: AbortSignal;
}

export interface StageContext extends RunContext {
  stage: StageRecord;
  tell(...events: EventBody[]): void;
  /** Changes the stage's record, in one transaction with the events that tell of it. */
  commit(changes: Partial<StageRecord>, ...events: EventBody[]): void;
}

export function stageContext(context: RunContext, stage: StageRecord): StageContext {
  const { record, store } = context;
  const named = (events: EventBody[]): EventBody[] => events.map((event) => ({ ...event, stage: stage.name }));
  return {
    ...context,
    stage,
    tell: (...events) => store.append(record.id, ...named(events)),
    commit(changes, ...events) {
      const stages = record.stages.map((other) => (other === stage ? { ...stage, ...changes } : other));
      store.save({ ...record, stages }, ...named(events));
      Object.assign(stage, changes);
    },
  };
}

export const stageFolder = (runFolder: string, { name }: Stage): string =>
  name === MAIN_STAGE ? runFolder : join(runFolder, 'stages', name);

export const modelPath = (runFolder: string, stage: Stage): string => join(stageFolder(runFolder, stage), MODEL_FILE);

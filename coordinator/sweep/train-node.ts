// Trains one shared stage, as a run of its own.
import { InputError } from '../../shared/errors.js';
import { withRoom } from '../../shared/storage/room.js';
import { outcomeOf } from '../conductor.js';
import type { EventBody, Outcome, RunResult } from '../events/types.js';
import type { RunContext } from '../run/context.js';
import { performRun } from '../run/run.js';
import type { Metrics, Progress, RunRecord, SharedStage, StageRecord, SweepRecord } from '../store/records.js';
import { folderOf, type Library } from './library.js';
import { hashOfFile, type Node } from './nodes.js';

export interface NodeContext extends Omit<RunContext, 'record' | 'onCheckpoint'> {
  sweep: SweepRecord;
  library: Library;
  /** All that is left is to score it. */
  onTrained(): void;
}

function metricsOf(result: RunResult): Metrics {
  const { tuning, psds1, psds2 } = result[result.use]!;
  return {
    tuningPsds1: tuning.psds1,
    tuningPsds2: tuning.psds2,
    tuningF1: tuning.objective,
    testPsds1: psds1,
    testPsds2: psds2,
  };
}

/** Its own, or else that of a shorter stage of its lineage, whose checkpoints it copies. */
async function progressOf(node: Node, { store, library }: NodeContext): Promise<Progress | undefined> {
  const stored = (id: string): Progress | undefined => store.runs.get(id)?.stages.at(-1)!.progress;
  const own = library.entry(node).step > 0 ? stored(node.id) : undefined;
  const donor = library.donor(node);
  const given = donor && stored(donor.id);
  if (!given || given.step > node.steps || given.step <= (own?.step ?? 0)) return own;
  await library.checkpoints(node.id).copyFrom(library.checkpoints(donor.id), given);
  return given;
}

function recordOf(node: Node, progress: Progress | undefined, { data, threads, device }: SweepRecord): RunRecord {
  const placed = ({ id, stage, dataFingerprint }: Node): StageRecord => ({
    ...stage,
    dataFingerprint,
    folder: folderOf(id),
  });
  const earlier = node.earlier.map((other) => ({
    ...placed(other),
    progress: { step: other.steps, secondsPerStep: 0, lossSums: [] },
  }));
  const stages = [...earlier, { ...placed(node), progress }];
  return { id: node.id, folder: folderOf(node.id), shared: true, state: 'running', stages, data, threads, device };
}

function endOf(outcome: Outcome<RunResult>, { metrics }: SharedStage): Partial<SharedStage> {
  if (outcome.state === 'failed') return { state: 'failed', error: outcome.error };
  // A stage that was only being trained again for its checkpoint still has its model.
  if (outcome.state !== 'finished') return { state: metrics ? 'finished' : 'waiting' };
  return { state: 'finished', metrics: metricsOf(outcome.result), weightsSha256: outcome.result.weightsSha256 };
}

export async function trainNode(node: Node, reason: string, context: NodeContext): Promise<Outcome<RunResult>> {
  const { sweep, store, library, signal, log, onTrained } = context;
  const entry = library.entry(node);
  const patiently = <Result>(write: () => Result | Promise<Result>) => withRoom(write, signal, log);

  async function report(changes: Partial<SharedStage>, trained = 0): Promise<void> {
    library.change(entry, { ...changes, checkpointBytes: library.checkpoints(node.id).bytes() });
    sweep.stepsTrained += trained;
    const { id, state, step, steps, error } = entry;
    const { reason } = changes;
    const event: EventBody = { type: 'stage', stage: node.stage.name, id, state, step, steps, reason, error };
    await patiently(() => store.commit(sweep.id, () => [store.stages.put(entry), store.sweeps.put(sweep)], [event]));
    library.keepWithinBudget();
  }

  let record: RunRecord | undefined;
  const outcome = await outcomeOf(signal, async (own) => {
    const from = node.stage.recipe.teachers.pretrained?.from;
    if (node.teacherFile && hashOfFile(from!) !== node.teacherFile) {
      throw new InputError(`${from} has changed since the sweep began`);
    }
    const progress = await patiently(() => progressOf(node, context));
    const started = recordOf(node, progress, sweep);
    await patiently(() => store.runs.put(started));
    record = started;
    const onCheckpoint = async (step: number): Promise<void> => {
      await report({ step }, step - entry.step);
      if (step === node.steps) onTrained();
    };
    await report({ state: 'training', step: progress?.step ?? 0, reason, error: undefined });
    if (entry.step === node.steps) onTrained();
    return performRun({ ...context, record, signal: own, onCheckpoint });
  });
  const ended = record && { ...record, state: outcome.state };
  if (ended) await patiently(() => store.commit(node.id, () => store.runs.put(ended), [{ type: 'run', ...outcome }]));
  await report(endOf(outcome, entry));
  return outcome;
}

// Reads the store for the dashboard. Its answers are JSON already, so that the coordinator only passes them on.
import { basename } from 'node:path';
import { InputError } from '../../shared/util/errors.js';
import { serve } from '../../shared/process/serve.js';
import { tableOf } from '../jobs/sweep-changes.js';
import { readRoc } from '../stage/roc-file.js';
import { isOpen } from '../store/records.js';
import { sweepReport } from '../sweep/results.js';
import type { Curves, Overview, SubjectView, JobRow } from './api.js';
import type { Scores } from './clip-api.js';
import type { SweepView } from './sweep-api.js';
import { curvesOf } from './history.js';
import { importanceOf } from './importance.js';
import { chainOf, lastScored, shownIn, stageRow, stateOf, storeOf, type Asked, type Scored } from './subjects.js';

const MOST_COMPARED = 16;

function overview({ scope }: Asked<unknown>): Overview {
  const jobs = shownIn(scope).map((record): JobRow => ({
    id: record.id,
    kind: record.kind,
    name: record.folder === '.' ? basename(scope.root) : record.folder,
    state: stateOf(record, scope),
    error: record.error,
    revision: storeOf(scope).lastNumber(record.id),
  }));
  const newest = (kind: JobRow['kind']): JobRow[] => jobs.filter((job) => job.kind === kind).reverse();
  return { jobs: [...newest('sweep'), ...newest('run')] };
}

function sweep({ scope, job }: Asked<{ job: string }>): SweepView {
  const record = shownIn(scope).find(({ id }) => id === job);
  if (record?.kind !== 'sweep') throw new InputError('there is no such sweep');
  const state = stateOf(record, scope);
  const { objective, planned, stepsUnshared, trials, stages } = sweepReport(storeOf(scope), { ...record, state });
  const places = new Map(stages.map(({ id }, place) => [id, place]));
  const { spec } = record.settings;
  const { space } = spec;
  const awaited = new Set(trials.filter(isOpen).flatMap((trial) => trial.stages.flat()));
  return {
    table: tableOf(record),
    objective,
    planned,
    stepsUnshared,
    best: record.best,
    logarithmic: Object.keys(space).filter((name) => space[name].log ?? space[name].logInt),
    listed: Object.keys(space).filter((name) => space[name].values),
    trials: trials.map(({ number, state, error, params, metrics, intervals, stages: repeats }) => ({
      ...{ number, state, error, params, metrics, intervals },
      stages: repeats.map((chain) => chain.map((id) => places.get(id)!)),
    })),
    stages: stages.map((stage) => ({
      ...stageRow(stage, state === 'running', awaited.has(stage.id)),
      after: places.get(stage.after!),
    })),
    importance: importanceOf(spec, trials),
  };
}

function curves({ scope, job, trials }: Asked<{ job: string; trials: number[] }>): Curves[] {
  if (trials.length > MOST_COMPARED) throw new InputError(`${MOST_COMPARED} trials can be compared at once`);
  const store = storeOf(scope);
  return trials.map((trial) => ({
    trial,
    stages: chainOf({ scope, job, trial }).map((link) => curvesOf(store, link)),
  }));
}

function scoresOf({ result, folder }: Scored): Scores {
  const { stage, use, bestStep, parameters } = result;
  const { psds1, psds2, collarF1, tuned, perClass, clips, convention } = result[use]!;
  return {
    ...{ stage, weights: use, bestStep, parameters, psds1, psds2, perClass, clips, convention },
    collarF1: collarF1?.macro,
    tuned: tuned ? { psds1: tuned.psds1, psds2: tuned.psds2 } : undefined,
    roc: readRoc(folder),
  };
}

function subject(asked: Asked): SubjectView {
  const chain = chainOf(asked);
  const scored = lastScored(asked.scope, chain);
  return { stages: chain.map(({ row }) => row), scores: scored && scoresOf(scored) };
}

const asJson =
  <Fields>(read: (asked: Asked<Fields>) => unknown) =>
  (asked: Asked<Fields>): string =>
    JSON.stringify(storeOf(asked.scope).snapshot(() => read(asked)));

const service = { overview: asJson(overview), sweep: asJson(sweep), curves: asJson(curves), subject: asJson(subject) };

export type ReadingService = typeof service;
serve(service);

// Scores all the clips of a split, for the dashboard's list of errors and its curves.
import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Clip } from '../../shared/data/dataset.js';
import { Findings } from '../../shared/data/findings.js';
import { Hold } from '../../shared/features/budget.js';
import { withoutTestCopies } from '../../shared/inference/copies.js';
import { AlarmSums } from '../../shared/metrics/alarms.js';
import { detectionsOver, GRID_THRESHOLDS } from '../../shared/metrics/frame-sweep.js';
import { knownSecondsOf, type TruthClip } from '../../shared/metrics/truth.js';
import { serve } from '../../shared/process/serve.js';
import { InputError } from '../../shared/util/errors.js';
import { sha256 } from '../../shared/util/hash.js';
import { Background, orProblem, type Report } from './background.js';
import type { ClassErrors, ClassReport, ClipRow, Followed, SplitReport, SplitStatus } from './clip-api.js';
import { judge, labelsOf, truthOf, type Judged } from './clip-judge.js';
import { withModel, type ClipModel } from './clip-model.js';
import { checkFile, heldOut, revisionOf, stampOf, type AskedSplit, type HeldOut } from './held-out.js';

const CLIPS_AT_ONCE = 32;

/** One class's sums over the clips. */
class Tally {
  isKnown = false;
  private readonly counts = { events: 0, found: 0, detections: 0, falseAlarms: 0, alone: 0 };
  private readonly during = new Map<string, number>();
  private readonly thresholds: Float64Array;
  private readonly sums: AlarmSums;

  constructor(
    private readonly labels: string[],
    private readonly classIndex: number,
    private readonly threshold: number | null,
  ) {
    this.thresholds = Float64Array.from(threshold === null ? [] : new Set([...GRID_THRESHOLDS, threshold])).sort();
    this.sums = new AlarmSums(classIndex, this.thresholds.length);
  }

  add(truth: TruthClip, { found, missed, right, falseAlarms, filtered }: Judged): ClassErrors {
    const { counts, labels, thresholds } = this;
    this.isKnown ||= knownSecondsOf(truth, this.classIndex) > 0;
    counts.events += found.length + missed.length;
    counts.found += found.length;
    counts.detections += right.length + falseAlarms.length;
    counts.falseAlarms += falseAlarms.length;
    counts.alone += falseAlarms.filter(({ during }) => during.length === 0).length;
    const others = falseAlarms.flatMap(({ during }) => during.map((index) => labels[index]));
    for (const other of others) this.during.set(other, (this.during.get(other) ?? 0) + 1);
    if (filtered) {
      const sweep = { points: thresholds.length, detectionsIn: () => detectionsOver(filtered, thresholds) };
      this.sums.add({ clips: [truth] }, sweep);
    }
    const label = labels[this.classIndex];
    return { label, misses: missed.length, falseAlarms: falseAlarms.length, during: others };
  }

  report(): ClassReport {
    const { counts, threshold } = this;
    const points = this.sums.curve(counts.events, 1);
    return {
      ...{ label: this.labels[this.classIndex], threshold, ...counts, during: [...this.during].sort() },
      curve: {
        thresholds: [...this.thresholds],
        precisions: points.map(({ precision }) => precision),
        recalls: points.map(({ recall }) => (counts.events > 0 ? recall : null)),
      },
    };
  }
}

const rowsOf = ({ clips, split }: HeldOut): ClipRow[] =>
  [...clips[split]].map(([name, { events }]) => ({ name, labels: [...new Set(events.map(({ label }) => label))] }));

async function scoreSplit(held: HeldOut, model: ClipModel, hold: Hold, report: Report): Promise<SplitReport> {
  const { dataset, split } = held;
  const [set, clips, rows] = [dataset[split], [...held.clips[split].values()], rowsOf(held)];
  const leftOut = new Map<Clip, string>();
  function unlessFaulty<Value>(clip: Clip, work: () => Value): Value[] {
    try {
      return leftOut.has(clip) ? [] : [work()];
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      leftOut.set(clip, error.message);
      return [];
    }
  }

  const needed = split === 'tuning' ? [...clips, ...dataset.test.clips] : clips;
  const present = needed.filter((clip) => unlessFaulty(clip, () => checkFile(held, clip)).length > 0);
  const prepared = await model.prepare(present, hold, report);
  if (split === 'tuning') {
    const kept = new Set(withoutTestCopies(set, dataset.test, prepared.features, new Findings()).clips);
    for (const clip of clips) if (!kept.has(clip)) leftOut.set(clip, 'the test split has the same audio');
  }
  const heard = clips.flatMap((clip, at) => unlessFaulty(clip, () => ({ clip, at, frames: prepared.framesOf(clip) })));

  const labels = labelsOf(model.classes, set);
  const tallies = labels.map((_, index) => new Tally(labels, index, model.postProcessing.at(index)?.threshold ?? null));
  const total = heard.reduce((sum, { frames }) => sum + frames.seconds, 0);
  let done = 0;
  async function count({ clip, at, frames }: (typeof heard)[number]): Promise<void> {
    const { seconds } = frames;
    const file = await model.score(frames, (share) =>
      report({ doing: `Scoring the ${split} clips`, share: (done += share * seconds) / total }),
    );
    const truth = truthOf(set, clip, prepared, labels);
    rows[at].errors = [];
    for (const judged of judge(model, truth, { file, seconds }, labels)) {
      const errors = tallies[judged.classIndex].add(truth, judged);
      if (errors.misses + errors.falseAlarms > 0) rows[at].errors.push(errors);
    }
    // Requests are answered in between.
    await setImmediate();
  }
  const turn = pLimit(CLIPS_AT_ONCE);
  await Promise.all(heard.map((one) => turn(count, one))).finally(() => turn.clearQueue());
  return {
    labels,
    clips: rows.map((row, at) => ({ ...row, leftOut: leftOut.get(clips[at]) })),
    classes: tallies.filter(({ isKnown }) => isKnown).map((tally) => tally.report()),
  };
}

const reports = new Background<SplitReport>();

async function follow(held: HeldOut): Promise<Followed<SplitReport> & { key: string }> {
  const { modelPath, modelStamp, digests, split, dataset } = held;
  const stamps = dataset[split].clips.map(({ path }) => stampOf(path));
  const key = sha256(JSON.stringify([modelPath, modelStamp, split, digests[split], digests.test, stamps]));
  const state = await reports.follow(key, async (report) => {
    const hold = new Hold();
    try {
      return await withModel(held, (model) => scoreSplit(held, model, hold, report));
    } finally {
      hold.release();
    }
  });
  return { ...state, key };
}

const service = {
  status: (asked: AskedSplit): Promise<SplitStatus> =>
    orProblem(async () => {
      const held = heldOut(asked);
      const { value, key, ...state } = await follow(held);
      const { stage, use: weights, bestStep } = held.result;
      return { ...state, model: { stage, weights, bestStep }, revision: revisionOf(`${key} ${Boolean(value)}`) };
    }),

  /** As JSON, so that the coordinator only passes it on. Until the split is scored it has only the clips. */
  async report(asked: AskedSplit): Promise<string> {
    const held = heldOut(asked, { check: false });
    const { value } = await follow(held);
    const labels = labelsOf(held.dataset.classes, held.dataset[held.split]);
    return JSON.stringify(value ?? ({ labels, clips: rowsOf(held) } satisfies SplitReport));
  },
};

export type SplitService = typeof service;
serve(service);

// Which of a sweep's settings mattered: the outcomes that its trials can be compared on, and each setting's effect.
import { sha256 } from '../../shared/util/hash.js';
import type { Params, SweepSpec, Trial } from '../store/records.js';
import { fanova, type Effect } from '../sweep/importance/fanova.js';
import { settingOf, type Setting } from '../sweep/importance/levels.js';
import { PRUNERS } from '../sweep/pruners/index.js';
import type { Importance, SettingEffect } from './sweep-api.js';

const [FEWEST_TRIALS, TRIALS_A_SETTING] = [8, 2];
/** The part of a curve's height by which a peak stands above both ends. Near an end, where trials are few, it takes more. */
const PEAK = { inTheMiddle: 0.05, nearAnEnd: 0.15 };
const ANSWERS_KEPT = 64;

type Space = SweepSpec['space'];

function trendOf(points: SettingEffect['curve']): SettingEffect['trend'] {
  const curve = points.map(({ outcome }) => outcome);
  const [low, high] = [Math.min(...curve), Math.max(...curve)];
  const [first, last] = [curve[0], curve.at(-1)!].map((outcome) => (outcome - low) / (high - low));
  const isCentral = Math.abs(points[curve.indexOf(high)].place - 0.5) < 0.3;
  if (1 - Math.max(first, last) > (isCentral ? PEAK.inTheMiddle : PEAK.nearAnEnd)) return 'peak';
  if (Math.min(first, last) > 0.5) return 'dip';
  return last > first ? 'rising' : 'falling';
}

function described(name: string, { ordered, levels }: Setting, effect: Effect): SettingEffect {
  const { share, spread, curve, isClear } = effect;
  const [low, high] = [levels[0].position, levels.at(-1)!.position];
  const points = levels.map(({ value, position }, level) => ({
    value,
    place: (position - low) / (high - low),
    outcome: curve[level],
  }));
  const ranked = points.toSorted((a, b) => b.outcome - a.outcome);
  return {
    ...{ name, share, spread },
    trend: !isClear ? 'unclear' : ordered ? trendOf(points) : 'choice',
    curve: ordered ? points : ranked.map((point, rank) => ({ ...point, place: rank / (ranked.length - 1) })),
  };
}

function analyse(space: Space, points: Params[], outcomes: number[]): Omit<Importance, 'outcome'> {
  const searched = Object.entries(space).filter(([, { values }]) => values?.length !== 1);
  const sizes = { trials: points.length, needed: Math.max(FEWEST_TRIALS, TRIALS_A_SETTING * searched.length) };
  if (sizes.trials < sizes.needed || new Set(outcomes).size === 1) return { ...sizes, effects: [] };
  const varied = searched.flatMap(([name, dimension]) => {
    const values = points.map((params) => params[name]);
    const setting = settingOf(dimension, values);
    return setting ? [{ name, setting }] : [];
  });
  const settings = varied.map(({ setting }) => setting);
  const effects = fanova(settings, outcomes).map((effect, at) => described(varied[at].name, settings[at], effect));
  return { ...sizes, effects: effects.sort((a, b) => b.share - a.share) };
}

/** A running sweep is asked about far more often than one of its trials ends. */
const answers = new Map<string, ReturnType<typeof analyse>>();

function remembered(...question: Parameters<typeof analyse>): ReturnType<typeof analyse> {
  const key = sha256(JSON.stringify(question));
  if (!answers.has(key)) answers.set(key, analyse(...question));
  if (answers.size > ANSWERS_KEPT) answers.delete(answers.keys().next().value!);
  return answers.get(key)!;
}

/**
 * A pruned trial's score does not compare with one that trained on, and to leave it out would hide the settings that
 * it was pruned for. So trials are compared at each rung, and the first, which none has been pruned before, leads.
 */
export function importanceOf({ space, stopping }: SweepSpec, all: Trial[]): Importance[] {
  if (Object.values(space).every(({ values }) => values?.length === 1)) return [];
  const trials = all.filter((trial) => !trial.extends);

  function about(outcome: Importance['outcome'], read: (trial: Trial) => number | undefined): Importance {
    // A point that was drawn twice was trained once, and is one piece of evidence.
    const known = trials.filter((trial) => Number.isFinite(read(trial)));
    const distinct = [...new Map(known.map((trial) => [JSON.stringify(trial.params), trial])).values()];
    // A rung's figure has the loss in its seventh decimal, to break ties.
    const outcomes = distinct.map((trial) => Number(read(trial)!.toFixed(5)));
    const points = distinct.map(({ params }) => params);
    return { outcome, ...remembered(space, points, outcomes) };
  }

  const atEnd = ({ state, metrics }: Trial) => (state === 'finished' ? metrics!.objective : undefined);
  const hasFailed = ({ state }: Trial) => ({ failed: 1, finished: 0, pruned: 0 })[state as string];
  const pruner = stopping && PRUNERS[stopping.method](stopping, all);
  const rungCount = trials.reduce((most, { rungs }) => Math.max(most, rungs.length), 0);
  return [
    // A trial that is no longer than a rung ends without being scored there.
    ...Array.from({ length: rungCount }, (_, rung) =>
      about(pruner!.epochsAt(rung), (trial) => trial.rungs[rung] ?? atEnd(trial)),
    ),
    about('end', atEnd),
    ...(trials.some(hasFailed) ? [about('failure', hasFailed)] : []),
  ];
}

// Keeps the clips that are scored apart from those that are trained on.
import { basename } from 'node:path';
import { sha256 } from '../hash.js';
import { listSome } from '../metrics/notes.js';
import { lengthOf } from '../metrics/spans.js';
import { CLIP_KINDS } from '../recipe/schema.js';
import type { Dataset, ScoredSet } from './dataset.js';
import type { Findings } from './findings.js';
import type { Clip } from './listed-set.js';

/** Of the strong clips, for each split that the data lacks. */
const SPLIT_SHARE = 0.1;

/** DESED's real clips are named after a YouTube video and a span of it. Names like 0.wav recur in every set. */
const YOUTUBE_NAME = /^Y[\w-]{11}_\d+\.\d{3}_\d+\.\d{3}(?=$|\.)/;

const youtubeId = (name: string): string | undefined => YOUTUBE_NAME.exec(basename(name))?.[0];

export const byName = ({ name, path }: Clip): string => youtubeId(name) ?? path;

export const NO_CLIPS: ScoredSet = { clips: [], events: new Map(), durations: new Map() };

/**
 * About `share` of the clips, and at least one with events. A clip's own name decides, so no seed and no missing or
 * added clip moves another across.
 */
export function chooseHeldOut(clips: Clip[], share: number, purpose: string): Set<Clip> {
  const lots = clips.map((clip) => ({ clip, lot: parseInt(sha256(purpose, clip.name).slice(0, 8), 16) / 2 ** 32 }));
  const least = lots.reduce((low, { clip, lot }) => (clip.events.length > 0 ? Math.min(low, lot) : low), 1);
  return new Set(lots.filter(({ lot }) => share > 0 && (lot < share || lot === least)).map(({ clip }) => clip));
}

/** The added clips are named by their paths, as another folder may use the same names. */
export function withClips(set: ScoredSet, clips: Iterable<Clip>): ScoredSet {
  const added = new Map([...clips].map((clip) => [clip.path, { ...clip, name: clip.path }]));
  return {
    clips: [...set.clips, ...added.values()],
    events: new Map([...set.events, ...[...added].map(([name, { events }]) => [name, events] as const)]),
    durations: set.durations,
  };
}

/** Makes a split that the data lacks out of its strong clips. Gives that split, and the other clips. */
export function cutSplit(strong: Clip[], split: 'test' | 'tuning', findings: Findings): [ScoredSet, Clip[]] {
  const chosen = chooseHeldOut(strong, SPLIT_SHARE, split);
  const names = [...chosen].map(({ name }) => name);
  findings.about('heldOut', `Strong clips held out as the ${split} split, since the data has none of its own`, names);
  return [withClips(NO_CLIPS, chosen), strong.filter((clip) => !chosen.has(clip))];
}

/** For data whose only strong labels are the tuning split's. Gives the test split, and what is left for tuning. */
export function halveTuning({ clips }: ScoredSet, findings: Findings): [ScoredSet, ScoredSet] {
  const chosen = chooseHeldOut(clips, 0.5, 'test');
  const names = [...chosen].map(({ name }) => name);
  findings.about('heldOut', 'Tuning clips held out as the test split, since the data has none of its own', names);
  return [
    withClips(NO_CLIPS, chosen),
    withClips(
      NO_CLIPS,
      clips.filter((clip) => !chosen.has(clip)),
    ),
  ];
}

/** Leaves test clips out of training and tuning, and tuning clips out of training. */
export function separate(data: Dataset, identify: (clip: Clip) => string, findings: Findings): Dataset {
  function leavingOut(split: 'Test' | 'Tuning', { clips, events }: ScoredSet, more: Clip[] = []) {
    const held = new Set([...[...clips, ...more].map(identify), ...[...events.keys()].map(youtubeId)]);
    return (own: Clip[], set: string): Clip[] => {
      const shared = new Set(own.filter((clip) => held.has(identify(clip))));
      const names = [...shared].map(({ name }) => name);
      // Tuning on what is trained on is a way to see that a model learns at all, and it spoils no test score.
      if (split === 'Tuning' && shared.size > 0 && shared.size === own.length) {
        findings.warn(
          'shared',
          `every ${set} clip is a tuning clip too, so the tuning scores flatter the model`,
          names,
        );
        return own;
      }
      findings.about('shared', `${split} clips that the ${set} set has too, left out of that set`, names);
      return own.filter((clip) => !shared.has(clip));
    };
  }
  const withoutTest = leavingOut('Test', data.test);
  const [allStrong, weak, unlabelled] = CLIP_KINDS.map((kind) => withoutTest(data[kind], kind));
  const weakHeldOut = withoutTest(data.weakHeldOut, 'held-out weak');
  const clips = withoutTest(data.tuning.clips, 'tuning');
  const [tuning, strong] =
    clips.length > 0 || data.tuning.clips.length === 0
      ? [{ ...data.tuning, clips }, allStrong]
      : cutSplit(allStrong, 'tuning', findings);
  const withoutTuning = leavingOut('Tuning', tuning, weakHeldOut);
  return {
    ...data,
    strong: withoutTuning(strong, 'strong'),
    weak: withoutTuning(weak, 'weak'),
    unlabelled: withoutTuning(unlabelled, 'unlabelled'),
    weakHeldOut,
    tuning,
  };
}

/** A split that could not be scored would otherwise end the run after its training. */
export function checkSplits(data: Dataset, findings: Findings): void {
  const classes = new Set(data.classes);
  for (const split of ['tuning', 'test'] as const) {
    const { clips } = data[split];
    if (clips.some(({ events }) => events.some((event) => classes.has(event.label) && lengthOf(event) > 0))) continue;
    const cause =
      clips.length > 0
        ? `the ${split} split has no event of the classes that are trained (${listSome(data.classes)})`
        : `the data has no ${split} split, and no strong clips to make one of. Give some clips with event times as tuning; without a test split, half of them become one`;
    return findings.error('layout', cause);
  }
}

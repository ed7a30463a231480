import { InputError } from '../util/errors.js';
import type { SoundEvent } from '../tables/labels.js';
import { listSome, noteOn } from '../util/text.js';
import { mergeOverlaps, secondsWithin, type Span, spansByLabel, totalLength, union } from '../tables/spans.js';
import { isPresent, trueEvents } from '../tables/known.js';
import { clipId } from '../tables/frame-scores.js';
import { pieceNamed } from '../tables/clip-names.js';
import { type Coverage, knownByClass } from './coverage.js';

export interface Reference {
  /** Soft labels too, of which only the likely ones are true. */
  events: Map<string, SoundEvent[]>;
  durations: Map<string, number>;
  /** For the clips of which some part or class is unknown. */
  coverage?: Map<string, Coverage>;
}

export interface TruthClip {
  name: string;
  duration: number;
  /** Only the classes that occur in the clip. Each one's events are sorted and disjoint. */
  classes: { classIndex: number; events: Span[] }[];
  /** By class, for a clip that is only partly known: the stretches that count, or undefined if all of it does. */
  known?: (Span[] | undefined)[];
}

interface TruthClass {
  label: string;
  events: number;
  /** The length of its events, and of the audio in which it is known. */
  hours: number;
  knownHours: number;
}

/** A reference cut down to the clips being scored. Every class has at least one event. */
export interface Truth {
  classes: TruthClass[];
  /** The system's other classes, which can have only false alarms. Their indices follow those of `classes`. */
  eventless: TruthClass[];
  clips: TruthClip[];
  listedClips: number;
  hours: number;
  notes: string[];
}

export const SECONDS_PER_HOUR = 3600;
/** Keeps a rate finite for a class that is known nowhere. */
const LEAST_HOURS = 1e-9;
const NO_EVENTS: Span[] = [];

export function eventsOf(clip: TruthClip, classIndex: number): Span[] {
  return clip.classes.find((present) => present.classIndex === classIndex)?.events ?? NO_EVENTS;
}

export const scoredClass = ({ classes, eventless }: Truth, classIndex: number): TruthClass =>
  classes[classIndex] ?? eventless[classIndex - classes.length];

export const knownSecondsOf = ({ duration, known }: TruthClip, classIndex: number): number =>
  known?.[classIndex] ? secondsWithin({ onset: 0, offset: duration }, known[classIndex]) : duration;

export function labelsIn(events: Iterable<SoundEvent[]>): string[] {
  const labels = new Set<string>();
  for (const clipEvents of events) for (const { label } of clipEvents) labels.add(label);
  return [...labels].sort();
}

export function requireListed(reference: Reference, names: Iterable<string>, source: string): void {
  const unlisted = [...names].filter((name) => !reference.events.has(name));
  if (unlisted.length === 0) return;
  throw new InputError(
    `${source}: clips that the truth does not list: ${listSome(unlisted)}. ` +
      'Remove them, or give a clip without events a row in the truth with only its name',
  );
}

const trueSpans = ({ events, coverage }: Reference, name: string): Map<string, Span[]> =>
  spansByLabel(trueEvents(events.get(name)!, coverage?.get(name)));

/** `labels` hold all of the clip's own. `onOverlap` hears of each class whose events had to be merged. */
export function truthClip(reference: Reference, name: string, labels: string[], onOverlap?: () => void): TruthClip {
  const [rows, coverage] = [reference.events.get(name)!, reference.coverage?.get(name)];
  return {
    name,
    duration: reference.durations.get(name)!,
    classes: [...trueSpans(reference, name)].map(([label, spans]) => {
      // Soft labels come a segment at a time, so those that touch are one event.
      const isSoft = rows.some((row) => row.label === label && (row.confidence ?? 1) < 1);
      const events = isSoft ? union(spans) : mergeOverlaps(spans);
      if (!isSoft && events.length < spans.length) onOverlap?.();
      return { classIndex: labels.indexOf(label), events };
    }),
    ...(coverage && { known: knownByClass(rows, coverage, labels) }),
  };
}

/** `names` are the clips to score, and `outputLabels` the classes that the system names. */
export function prepareTruth(reference: Reference, names: string[], outputLabels: string[]): Truth {
  const untimed = names.filter((name) => !((reference.durations.get(name) ?? 0) > 0));
  if (untimed.length > 0) throw new InputError(`Clips of the truth have no duration, or 0: ${listSome(untimed)}`);

  const grouped = names.map((name) => trueSpans(reference, name));
  const labels = [...new Set(grouped.flatMap((groups) => [...groups.keys()]))].sort();
  if (labels.length === 0) throw new InputError(`The truth has no events in the clips to score (${names.length})`);
  const listedLabels = labelsIn(reference.events.values());
  if (outputLabels.length > 0 && !outputLabels.some((label) => listedLabels.includes(label))) {
    throw new InputError(
      `The system's classes (${listSome(outputLabels)}) include none of the truth's (${listSome(listedLabels)})`,
    );
  }

  const classIndices = new Map(labels.map((label, index) => [label, index]));
  const allLabels = [...labels, ...outputLabels.filter((label) => !classIndices.has(label))];
  const classes = allLabels.map((label) => ({ label, events: 0, hours: 0, knownHours: 0 }));
  const overlapping: string[] = [];
  const clips = names.map((name) => truthClip(reference, name, allLabels, () => overlapping.push(name)));
  for (const { classIndex, events } of clips.flatMap((clip) => clip.classes)) {
    classes[classIndex].events += events.length;
    classes[classIndex].hours += totalLength(events) / SECONDS_PER_HOUR;
  }
  const hoursOf = (seconds: (clip: TruthClip) => number): number =>
    clips.reduce((sum, clip) => sum + seconds(clip), 0) / SECONDS_PER_HOUR;
  for (const [index, own] of classes.entries()) {
    own.knownHours = Math.max(
      LEAST_HOURS,
      hoursOf((clip) => knownSecondsOf(clip, index)),
    );
  }

  const scored = new Set(names);
  const unscored = [...reference.events.keys()].filter((name) => !scored.has(name));
  const recordings = new Set(names.map((name) => pieceNamed(name)?.recording));
  const onlyTimed = [...reference.durations.keys()].filter(
    (name) => !reference.events.has(name) && !recordings.has(name) && !recordings.has(clipId(name)),
  );
  const unlabelled = classes.filter(({ knownHours }) => knownHours === LEAST_HOURS).map(({ label }) => label);
  const withoutTruth = [...outputLabels, ...listedLabels].filter(
    (label) => !classIndices.has(label) && !unlabelled.includes(label),
  );
  const withoutOutput = labels.filter((label) => !outputLabels.includes(label));
  return {
    classes: classes.slice(0, labels.length),
    eventless: classes.slice(labels.length),
    clips,
    listedClips: reference.events.size,
    hours: hoursOf(({ duration }) => duration),
    notes: [
      ...noteOn('Clips of the truth without scores, left out', unscored),
      ...noteOn('Clips with a duration but no row in the truth, left out', onlyTimed),
      ...noteOn('Clips whose overlapping truth events of one class were merged', overlapping),
      ...coverageNotes(reference, names),
      ...oddEventNotes('truth events', clips, [reference.events]),
      ...noteOn('Classes without a truth event in the scored clips, left out', withoutTruth),
      ...noteOn('Classes that the system never names, scored 0', withoutOutput),
    ],
  };
}

function coverageNotes({ events, coverage }: Reference, names: string[]): string[] {
  const unlikely = names.filter((name) => !events.get(name)!.every(isPresent));
  const partial = names.filter((name) => coverage?.get(name)?.reviewed || coverage?.get(name)?.unknown?.length);
  const outside = partial.filter((name) => {
    const [{ reviewed }, likely] = [coverage!.get(name)!, events.get(name)!.filter(isPresent)];
    return Array.isArray(reviewed) && trueEvents(likely, { reviewed }).length < likely.length;
  });
  return [
    ...noteOn('Clips whose truth has rows with a confidence of 0.5 or less, which are no events', unlikely),
    ...noteOn('Clips whose unreviewed or unknown time is left out', partial),
    ...noteOn('Clips with truth events outside their reviewed stretches, left out', outside),
  ];
}

export function oddEventNotes(kind: string, clips: TruthClip[], tables: Map<string, SoundEvent[]>[]): string[] {
  const clipsWith = (isOdd: (event: Span, clip: TruthClip) => boolean) =>
    clips
      .filter((clip) => tables.some((table) => table.get(clip.name)?.some((event) => isOdd(event, clip))))
      .map((clip) => clip.name);
  const empty = clipsWith((event) => event.offset <= event.onset);
  const late = clipsWith((event, clip) => event.onset > clip.duration);
  return [
    ...noteOn(`Clips whose ${kind} of no length were dropped`, empty),
    ...noteOn(`Clips with ${kind} that start after the clip's duration`, late),
  ];
}

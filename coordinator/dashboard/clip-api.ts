// What the server tells the page of a model's scores and of its held-out clips.

export interface RocLine {
  rates: number[];
  recalls: number[];
}

export interface ClassRow {
  label: string;
  events: number;
  psds1: number;
  psds2: number;
  collarF1: number | null;
  intersectionF1: number | null;
  segmentF1: number | null;
}

export interface Scores {
  stage: string;
  weights: string;
  bestStep: number;
  parameters: number;
  clips: number;
  convention: string;
  psds1: number;
  psds2: number;
  collarF1?: number;
  tuned?: { psds1: number; psds2: number };
  perClass: ClassRow[];
  roc?: Record<'psds1' | 'psds2', { overall: RocLine; perClass: (RocLine & { label: string })[] }>;
}

export type Split = 'test' | 'tuning';

/** What the server is doing before it can answer, and the share of it that is done. */
export interface Progress {
  doing: string;
  share: number;
}

/** An answer that the page asks for again and again. It has a `value` unless it has one of the others. */
export interface Followed<Value> {
  value?: Value;
  progress?: Progress;
  /** What the user can mend, such as a missing file. */
  problem?: string;
}

export interface SplitStatus extends Followed<never> {
  model?: Pick<Scores, 'stage' | 'weights' | 'bestStep'>;
  /** It changes when the split's report does. */
  revision?: number;
}

/** One class's in one clip. */
export interface ClassErrors {
  label: string;
  misses: number;
  falseAlarms: number;
  /** The other class, for each false alarm and each class that sounds during it. */
  during: string[];
}

export interface ClipRow {
  name: string;
  labels: string[];
  /** Of the classes that have any, once the split is scored. */
  errors?: ClassErrors[];
  /** Why it counts in no figure. */
  leftOut?: string;
}

/** At the model's own threshold, but for `curve`. */
export interface ClassReport {
  label: string;
  threshold: number | null;
  events: number;
  found: number;
  detections: number;
  falseAlarms: number;
  /** Its false alarms during each other class's events, and those during none. */
  during: [label: string, count: number][];
  alone: number;
  curve: { thresholds: number[]; precisions: (number | null)[]; recalls: (number | null)[] };
}

export interface SplitReport {
  /** The model's classes, and then those that only the truth has. */
  labels: string[];
  clips: ClipRow[];
  /** Those that are known somewhere, once the split is scored. */
  classes?: ClassReport[];
}

/** Seconds. */
export interface Span {
  onset: number;
  offset: number;
}

export interface ClipView {
  name: string;
  /** It changes with the model, the audio and the labels. */
  revision: number;
  seconds: number;
  frameSeconds: number;
  /** Of its sound. */
  sampleRate: number;
  /** Frequencies with their heights in the spectrogram, from 0 to 1. */
  ticks: [hertz: number, place: number][];
  /** A class that the model lacks has no threshold. */
  lanes: { label: string; threshold: number | null; events: number; detections: number; errors: number }[];
}

/** True events, detections, and the time in which a class is not known with what was detected there. */
export type MarkKind = 'found' | 'miss' | 'right' | 'false alarm' | 'unknown' | 'unjudged';

export interface Mark extends Span {
  kind: MarkKind;
  /** More than 1 where they are too close to tell apart. */
  count: number;
}

/** A part of a clip, at the resolution of the screen. Each span reaches to whole columns. */
export interface ClipPicture {
  spectrogram: Span & { href: string };
  /** In the order of the view's. */
  lanes: { marks: Mark[]; scores: Span & { values: number[] } }[];
}

export interface ErrorFilter {
  label?: string;
  kind?: 'miss' | 'false alarm';
  /** Only false alarms during this class's events. */
  during?: string;
}

/** `place` counts from 0, among the `count` errors that pass the filter. */
export interface ErrorStep {
  error?: Span & { label: string; kind: 'miss' | 'false alarm' };
  place: number;
  count: number;
}

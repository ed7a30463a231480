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

export interface ClipList {
  clips: { name: string; labels: string[] }[];
}

export interface Span {
  label: string;
  onset: number;
  offset: number;
}

export interface ClipView {
  name: string;
  seconds: number;
  /** `ticks` are frequencies with their heights, from 0 to 1. */
  spectrogram: { href: string; seconds: number; ticks: [hertz: number, place: number][] };
  truth: Span[];
  detections: Span[];
  /** For each class, its score at even times. */
  scores: { label: string; values: number[] }[];
}

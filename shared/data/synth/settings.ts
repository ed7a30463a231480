export interface SynthSettings {
  /** In all splits together. */
  clips: number;
  seconds: number;
  sampleRate: number;
  seed: number;
  /** The least and the most, in decibels of an event over its background. */
  snr: [number, number];
  eventsPerClip: [number, number];
  /** What is this many decibels under a recording's loudest moment counts as silence. */
  trim: number;
}

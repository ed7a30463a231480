// The work of `synthesise` on one thread. Decoded recordings pass through files, so that memory stays bounded.
import { closeSync, openSync, readSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeAudio } from '../../audio/decode.js';
import { peakOf } from '../../audio/peak.js';
import { bytesOf } from '../../bytes.js';
import { InputError } from '../../errors.js';
import { sha256 } from '../../hash.js';
import { orRefusal } from '../findings.js';
import { SILENT_PEAK } from '../screen.js';
import { wavFile } from '../synthetic.js';
import { activeStretches, type Stretch } from './activity.js';
import type { Recording, SourceFile } from './bank.js';
import { mix } from './mix.js';
import type { Soundscape } from './plan.js';
import type { SynthSettings } from './settings.js';

export interface Workshop {
  settings: SynthSettings;
  scratch: string;
  /** Holds a folder for each split. */
  audio: string;
}

function decodeOne(source: SourceFile, { settings, scratch }: Workshop): Recording {
  const samples = decodeAudio(source.path, settings.sampleRate);
  // An offset would count as sound everywhere.
  let sum = 0;
  for (let at = 0; at < samples.length; at++) sum += samples[at];
  for (let at = 0; at < samples.length; at++) samples[at] -= sum / samples.length;
  if (peakOf(samples) < SILENT_PEAK) throw new InputError(`${source.path} is silent`);
  const content = sha256(bytesOf(samples));
  writeFileSync(join(scratch, content), bytesOf(samples));
  const active = source.label === undefined ? [] : activeStretches(samples, settings.sampleRate, settings.trim);
  return { ...source, content, length: samples.length, active };
}

/** A file that is of no use gives the reason. */
export const decodeSources = ({ items, context }: { items: SourceFile[]; context: Workshop }): (Recording | string)[] =>
  items.map((source) => orRefusal(() => decodeOne(source, context)));

export function writeClips({ items, context }: { items: Soundscape[]; context: Workshop }): [] {
  const { settings, scratch, audio } = context;
  function read(content: string, [start, end]: Stretch): Float32Array {
    const samples = new Float32Array(end - start);
    const file = openSync(join(scratch, content), 'r');
    readSync(file, samples, 0, samples.byteLength, start * samples.BYTES_PER_ELEMENT);
    closeSync(file);
    return samples;
  }
  for (const scape of items) {
    writeFileSync(join(audio, scape.split, scape.name), wavFile(mix(scape, settings, read), settings.sampleRate));
  }
  return [];
}

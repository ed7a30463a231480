// One thread of the piscina pool: an audio file goes in, and its features land in the cache.
import { readFileSync } from 'node:fs';
import { workerData } from 'piscina';
import { streamClip, type Heard } from '../audio/decode.js';
import { bytesOf } from '../bytes.js';
import { openRuntime } from '../engine/open.js';
import { InputError, messageOf } from '../errors.js';
import { sha256 } from '../hash.js';
import type { FeatureSettings } from '../recipe/schema.js';
import { allFinite } from '../training/vectors.js';
import { Catalogue, stampOf, type ClipFeatures } from './catalogue.js';
import { writeFeatures } from './files.js';
import { streamExtractor } from './mel.js';

const { settings, device }: { settings: FeatureSettings; device: string } = workerData;
const catalogue = new Catalogue(settings, device);
let melOf: ReturnType<typeof streamExtractor> | undefined;

async function compute(path: string, audio: string): Promise<ClipFeatures> {
  melOf ??= streamExtractor(openRuntime(), settings);
  let heard!: Heard;
  const { magnitudes, seconds } = melOf(streamClip(path, settings.sampleRate, (own) => (heard = own)));
  const { sampleRate, peak } = heard;
  if (!allFinite(magnitudes)) throw new InputError(`the samples in ${path} are far too large to be audio`);
  const features = await writeFeatures(bytesOf(magnitudes));
  return { audio, features, frames: magnitudes.length / settings.mels, seconds, sampleRate, peak };
}

function hashOf(path: string): string {
  try {
    return sha256(readFileSync(path));
  } catch (error) {
    throw new InputError(`cannot read the audio in ${path}: ${messageOf(error)}`);
  }
}

/** Returns the refusal of a bad file, so that one run can name them all. */
export default async function extract(path: string): Promise<ClipFeatures | string> {
  try {
    const stamp = stampOf(path);
    const audio = hashOf(path);
    const clip = catalogue.byContent(audio) ?? (await compute(path, audio));
    catalogue.record(path, stamp, clip);
    return clip;
  } catch (error) {
    if (error instanceof InputError) return error.message;
    throw error;
  }
}

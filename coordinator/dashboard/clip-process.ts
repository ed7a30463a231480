// Decodes clips and runs models on them, for the dashboard's clip viewer.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { decodeAudio } from '../../shared/audio/decode.js';
import { confinedTo } from '../../shared/data/layout.js';
import { dataOptions, readDataset, type Clip, type Dataset } from '../../shared/data/dataset.js';
import { wavFile } from '../../shared/data/synthetic.js';
import { loadModel, type Detection, type Detector } from '../../shared/inference/load.js';
import { InputError } from '../../shared/util/errors.js';
import { melPlace } from '../../shared/features/spectrogram.js';
import { spectrogramImage } from '../../shared/plots/detection.js';
import { serve } from '../../shared/process/serve.js';
import { confinedFolders, MODEL_FILE } from '../store/folders.js';
import type { ClipList, ClipView, Split } from './clip-api.js';
import type { Subject } from './api.js';
import { chainOf, lastScored, type Asked, type Scored } from './subjects.js';

const MOST_SCORES = 800;
const TICKS_HERTZ = [500, 1000, 2000, 4000, 16_000];

type AskedClip = Asked<Subject & { split: Split; clip: number }>;

let data: { key: string; dataset: Dataset } | undefined;
let model: { key: string; detector: Detector } | undefined;

function find(asked: AskedClip): Scored & { clips: Clip[]; within?: string } {
  const { root, confined } = asked.scope;
  const scored = lastScored(asked.scope, chainOf(asked));
  if (!scored) throw new InputError('there is no model yet');
  const path = scored.data;
  const within = confined && confinedFolders(root, confined.data).boundOf(path);
  if (confined && !within) throw new InputError(`${path} is outside the coordinator's data folders`);
  const options = { ...dataOptions(scored.stage.recipe), within };
  const key = JSON.stringify([path, options, asked.job]);
  if (data?.key !== key) data = { key, dataset: readDataset(path, options) };
  return { ...scored, within, clips: data.dataset[asked.split].clips };
}

function findClip(asked: AskedClip): Scored & Clip {
  const { clips, ...scored } = find(asked);
  if (!clips[asked.clip]) throw new InputError('there is no such clip');
  // It may have become a link since it was listed.
  confinedTo(scored.within)(clips[asked.clip].path);
  return { ...scored, ...clips[asked.clip] };
}

/** On the CPU, as a GPU's memory is the workers'. A run that is trained further gets a new model in the same place. */
async function detectorOf(path: string): Promise<Detector> {
  const key = `${path} ${statSync(path).mtimeMs}`;
  if (model?.key !== key) {
    const detector = await loadModel(path, { device: 'cpu' });
    model?.detector.close();
    model = { key, detector };
  }
  return model.detector;
}

/** Frames that share a place show their highest. */
function evenScores({ scores: { boundaries, values, tags }, seconds }: Detection, column: number): number[] {
  const frames = boundaries.length - 1;
  const even = new Array<number>(Math.min(frames, MOST_SCORES)).fill(0);
  for (let frame = 0; frame < frames; frame++) {
    const [from, to] = [frame, frame + 1].map((at) => Math.round((even.length * boundaries[at]) / seconds));
    const score = Number(values[frame * tags.length + column].toFixed(3));
    for (let at = from; at < Math.min(even.length, Math.max(to, from + 1)); at++) even[at] = Math.max(even[at], score);
  }
  return even;
}

const service = {
  list: (asked: AskedClip): ClipList => ({
    clips: find(asked).clips.map(({ name, events }) => ({
      name,
      labels: [...new Set(events.map(({ label }) => label))],
    })),
  }),

  async view(asked: AskedClip): Promise<ClipView> {
    const { folder, name, path, stretch, events, stage } = findClip(asked);
    const { features } = stage.recipe;
    const detector = await detectorOf(join(folder, MODEL_FILE));
    const { sampleRate } = features;
    const audio = stretch ? { samples: decodeAudio(path, sampleRate, stretch), sampleRate } : path;
    const detection = await detector.detect(audio, { spectrogram: true });
    const ticks = TICKS_HERTZ.map((hertz): [number, number] => [hertz, melPlace(features, hertz)]);
    return {
      name,
      seconds: detection.seconds,
      spectrogram: {
        ...spectrogramImage(detection.spectrogram!, detection.seconds),
        ticks: ticks.filter(([, place]) => place > 0 && place < 1),
      },
      truth: events,
      detections: detection.events,
      scores: detector.classes.map((label, column) => ({ label, values: evenScores(detection, column) })),
    };
  },

  /** As the model hears it, in the one format that every browser plays. */
  audio(asked: AskedClip): Buffer {
    const { path, stretch, stage } = findClip(asked);
    const { sampleRate } = stage.recipe.features;
    const samples = decodeAudio(path, sampleRate, stretch).map((sample) => Math.max(-1, Math.min(1, sample)));
    return wavFile(samples, sampleRate);
  },
};

export type ClipService = typeof service;
serve(service);

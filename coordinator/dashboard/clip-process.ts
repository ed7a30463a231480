// Shows one clip at a time to the dashboard's viewer: any stretch of it, its errors in order, and its sound.
import { wavFile } from '../../shared/data/synthetic.js';
import type { Clip } from '../../shared/data/dataset.js';
import { WHOLE_FILE } from '../../shared/data/stretches.js';
import { Hold } from '../../shared/features/budget.js';
import { readFeatures } from '../../shared/features/files.js';
import { melPlace } from '../../shared/features/spectrogram.js';
import { audioLibraries } from '../../shared/native/libraries.js';
import { decibelImage } from '../../shared/plots/detection.js';
import { serve } from '../../shared/process/serve.js';
import { frameSeconds } from '../../shared/recipe/schema.js';
import { lengthOf, union, without, type Span } from '../../shared/tables/spans.js';
import { InputError } from '../../shared/util/errors.js';
import { floatsOf } from '../../shared/util/vectors.js';
import { Background, orProblem, type Report } from './background.js';
import type { ClipPicture, ClipView, ErrorFilter, ErrorStep, Followed, MarkKind } from './clip-api.js';
import { marksIn, pooled, spanOf, type Rows } from './clip-columns.js';
import { judge, labelsOf, truthOf } from './clip-judge.js';
import { withModel, type ClipModel } from './clip-model.js';
import { clipNamed, heldOut, revisionOf, stampOf, type AskedSplit, type HeldOut } from './held-out.js';

const TICKS_HERTZ = [500, 1000, 2000, 4000, 8000, 16_000, 32_000, 64_000];
/** With more classes than this, only those with an event or a detection get a lane. */
const ALL_LANES = 16;
const OVERVIEW_COLUMNS = 2 ** 14;
/** Marks are told apart down to this many columns. */
const MARK_COLUMNS = 4;
/** A quiet stretch is brightened, so that one bang does not darken hours. */
const MOST_BRIGHTENING_DECIBELS = 30;
const SOUND_SECONDS = 8;
/** Every browser plays these rates and those between. */
const [LOWEST_RATE, HIGHEST_RATE] = [8000, 48_000];

type AskedClip = AskedSplit & { name: string };

interface Opened {
  view: Omit<ClipView, 'name' | 'revision'>;
  mels: Rows;
  /** Of all the clip, so that a wide view reads no features. */
  overview: Rows;
  loudest: number;
  lanes: { scores?: Rows; spans: Record<MarkKind, Span[]> }[];
  /** By onset. */
  errors: (NonNullable<ErrorStep['error']> & { during: string[] })[];
}

const decibelsOf = (magnitude: number): number => 20 * Math.log10(magnitude + 1e-5);

const loudestOf = (magnitudes: Float32Array): number =>
  decibelsOf(magnitudes.reduce((most, value) => Math.max(most, value), 0));

const soundRate = ({ stage }: HeldOut): number =>
  Math.max(LOWEST_RATE, Math.min(HIGHEST_RATE, stage.recipe.features.sampleRate));

async function open(held: HeldOut, clip: Clip, model: ClipModel, hold: Hold, report: Report): Promise<Opened> {
  const prepared = await model.prepare([clip], hold, report);
  const frames = prepared.framesOf(clip);
  const { seconds, features, firstFrame = 0 } = frames;
  let done = 0;
  const file = await model.score(frames, (share) => report({ doing: 'Scoring the clip', share: (done += share) }));

  const [set, settings, frame] = [held.dataset[held.split], model.recipe.features, frameSeconds(model.recipe)];
  const labels = labelsOf(model.classes, set);
  const truth = truthOf(set, clip, prepared, labels);
  const whole = { onset: 0, offset: seconds };
  const [lanes, listed, errors]: [Opened['lanes'], ClipView['lanes'], Opened['errors'][]] = [[], [], []];
  for (const judged of judge(model, truth, { file, seconds }, labels)) {
    const { classIndex, found, missed, right, falseAlarms, detections, filtered } = judged;
    const [label, events, known] = [labels[classIndex], found.length + missed.length, truth.known?.[classIndex]];
    if (labels.length > ALL_LANES && events + detections.length === 0) continue;
    const threshold = model.postProcessing.at(classIndex)?.threshold ?? null;
    listed.push({
      label,
      threshold,
      events,
      detections: detections.length,
      errors: missed.length + falseAlarms.length,
    });
    const read = (first: number, count: number) => file.read(classIndex, first, count);
    lanes.push({
      scores: filtered && { count: file.frames, width: 1, start: 0, seconds: frame, read },
      spans: {
        unknown: known ? without([whole], known) : [],
        unjudged: without(detections, union([...right, ...falseAlarms])),
        ...{ found, miss: missed, right, 'false alarm': falseAlarms },
      },
    });
    errors.push(
      missed.map((span) => ({ ...span, label, kind: 'miss', during: [] })),
      falseAlarms.map((span) => ({ ...span, label, kind: 'false alarm', during: span.during.map((at) => labels[at]) })),
    );
  }

  const [hop, rowBytes] = [settings.hop / settings.sampleRate, 4 * settings.mels];
  const mels: Rows = {
    // A mel frame is centred on its time.
    ...{ count: frames.frames, width: settings.mels, start: -hop / 2, seconds: hop },
    read: (first, count) => floatsOf(readFeatures(features, (firstFrame + first) * rowBytes, count * rowBytes)),
  };
  const overview = await pooled(mels, whole, OVERVIEW_COLUMNS);
  const ticks = TICKS_HERTZ.map((hertz): [number, number] => [hertz, melPlace(settings, hertz)]);
  return {
    view: {
      seconds,
      frameSeconds: frame,
      sampleRate: soundRate(held),
      ticks: ticks.filter(([, at]) => at > 0.03 && at < 0.97),
      lanes: listed,
    },
    ...{ mels, overview, lanes },
    loudest: loudestOf(overview.values),
    errors: errors.flat().sort((a, b) => a.onset - b.onset),
  };
}

const clips = new Background<Opened>();

async function follow(asked: AskedClip, check: boolean): Promise<Followed<Opened> & { key: string }> {
  const held = heldOut(asked, { check });
  const clip = clipNamed(held, asked.name);
  const key = JSON.stringify([
    held.modelPath,
    held.modelStamp,
    held.digests[held.split],
    clip.name,
    stampOf(clip.path),
  ]);
  const state = await clips.follow(key, async (report) => {
    const hold = new Hold();
    return withModel(held, (model) => open(held, clip, model, hold, report)).finally(() => hold.release());
  });
  return { ...state, key };
}

async function pictureOf(opened: Opened, view: Span, columns: number): Promise<ClipPicture> {
  const { mels, overview, loudest } = opened;
  const perColumn = lengthOf(view) / columns;
  const image = await pooled(overview.seconds <= Math.max(perColumn, mels.seconds) ? overview : mels, view, columns);
  const lanes: ClipPicture['lanes'] = [];
  for (const { scores, spans } of opened.lanes) {
    const shown = scores && (await pooled(scores, view, columns));
    lanes.push({
      scores: {
        ...(shown ? spanOf(shown) : view),
        values: Array.from(shown?.values ?? [], (value) => Math.round(1000 * value) / 1000),
      },
      marks: Object.entries(spans).flatMap(([kind, own]) =>
        marksIn(kind as MarkKind, own, view, MARK_COLUMNS * perColumn),
      ),
    });
  }
  const lightest = Math.max(loudestOf(image.values), loudest - MOST_BRIGHTENING_DECIBELS);
  const href = decibelImage(image.values.map(decibelsOf), image.width, lightest);
  return { spectrogram: { ...spanOf(image), href }, lanes };
}

/** From the error at `place`, or else to the first after `time` or the last before it. Either end leads to the other. */
interface Step extends ErrorFilter {
  by: 1 | -1;
  place?: number;
  time: number;
}

const service = {
  view: (asked: AskedClip): Promise<Followed<ClipView>> =>
    orProblem(async () => {
      const { value, key, ...state } = await follow(asked, true);
      return { ...state, value: value && { ...value.view, name: asked.name, revision: revisionOf(key) } };
    }),

  /** As JSON, so that the coordinator only passes it on. It has no value while the clip is opened again. */
  async picture(asked: AskedClip & Span & { columns: number }): Promise<string> {
    const answer = await orProblem(async (): Promise<Followed<ClipPicture>> => {
      const { value, progress, problem } = await follow(asked, false);
      return { value: value && (await pictureOf(value, asked, asked.columns)), progress, problem };
    });
    return JSON.stringify(answer);
  },

  async step(asked: AskedClip & Step): Promise<ErrorStep> {
    const { value } = await follow(asked, false);
    if (!value) throw new InputError('the clip has not been scored yet');
    const { label, kind, during, by, time } = asked;
    const errors = value.errors.filter(
      (error) =>
        (label ?? error.label) === error.label &&
        (kind ?? error.kind) === error.kind &&
        (during === undefined || error.during.includes(during)),
    );
    const [count, before] = [errors.length, errors.filter(({ onset }) => onset < time).length];
    const next = asked.place === undefined ? before + Math.min(0, by) : asked.place + by;
    const place = (next + count) % Math.max(1, count);
    return { error: errors[place], place, count };
  },

  /** A few seconds from a time on, at the model's rate. It is empty at the clip's end. */
  async audio(asked: AskedClip & { onset: number }): Promise<Buffer> {
    const held = heldOut(asked, { check: false });
    const { path, stretch = WHOLE_FILE } = clipNamed(held, asked.name);
    const rate = soundRate(held);
    const onset = Math.min(stretch.offset, stretch.onset + asked.onset);
    await audioLibraries.ensure();
    const { seekAudio } = await import('../../shared/audio/decode.js');
    const samples = seekAudio(path, rate, { onset, offset: Math.min(stretch.offset, onset + SOUND_SECONDS) });
    return wavFile(
      samples.map((sample) => Math.max(-1, Math.min(1, sample))),
      rate,
    );
  },
};

export type ClipService = typeof service;
serve(service);

// The engine process of scripts/gpu-check.ts: the checks that need a runtime of their own.
import { join } from 'node:path';
import { Planner } from '../../dist/coordinator/run/planner.js';
import { decodeAudio } from '../../dist/shared/audio/decode.js';
import { jit } from '../../dist/shared/engine/jit.js';
import { openRuntime } from '../../dist/shared/engine/open.js';
import { workOf } from '../../dist/shared/engine/pjrt/work.js';
import { take, typeOf, vector } from '../../dist/shared/engine/runtime.js';
import { selfTest } from '../../dist/shared/engine/self-test.js';
import { melExtractor } from '../../dist/shared/features/mel.js';
import { split } from '../../dist/shared/models/layout.js';
import { Network } from '../../dist/shared/models/network.js';
import { fromOfficial } from '../../dist/shared/models/official.js';
import { serve } from '../../dist/shared/process/serve.js';
import { readSafetensors } from '../../dist/shared/storage/safetensors.js';
import { readStrongTable, readWeakTable } from '../../dist/shared/tables/labels.js';
import { Programs } from '../../dist/shared/training/programs.js';
import { initialState } from '../../dist/shared/training/state.js';
import { mapVectors } from '../../dist/shared/training/vectors.js';
import { stableHloKernels } from '../../dist/shared/engine/kernels/index.js';
import { randomTensor, relativeError } from './numbers.js';
import { CLASSES, CLIP_NAMES, parityRecipe } from './parity.js';

const MEL_SHAPE = [626, 128];

/** The one use of `Programs`. `sets` holds clips of each kind, and `melOf` gives a clip's features by its path. */
function trainer(runtime, recipe, sets, melOf, { weights, device } = {}) {
  const paths = Object.values(sets).flatMap((clips) => clips.map(({ path }) => path));
  const features = new Map(paths.map((path) => [path, { features: path, frames: MEL_SHAPE[0] }]));
  const planner = new Planner(recipe, { classes: CLASSES, features, ...sets });
  const job = { recipe, classCount: CLASSES.length, stepsPerEpoch: 1, priorSteps: 0, device };
  const programs = new Programs(runtime, job);
  const onDevice = new Map([...features.keys()].map((path) => [path, runtime.upload(melOf(path))]));
  const load = (excerpt) => onDevice.get(excerpt.features);
  let state = mapVectors(initialState(job, weights), (data) => runtime.upload(vector(data)));
  return {
    predict: (names) =>
      programs.predict(
        job,
        state.student,
        names.map((name) => ({ features: name })),
        load,
      ),
    step(step) {
      const contribution = programs.gradient(job, state, planner.shards(step)[0], load);
      const gradients = contribution.read();
      const updated = programs.update(job, step, state, [contribution]);
      state = updated.state;
      return { gradients, losses: take(updated.losses), student: state.student.read() };
    },
  };
}

/** The largest relative error of each kind against the official baseline's numbers. */
function parity(folder) {
  const [recipe, names] = [parityRecipe, CLIP_NAMES];
  const expected = readSafetensors(join(folder, 'expected.safetensors'));
  const errors = {};
  const compare = (kind, actual, wanted) => (errors[kind] = Math.max(errors[kind] ?? 0, relativeError(actual, wanted)));

  const extract = melExtractor(openRuntime(), recipe.features);
  const mels = new Map(names.map((name) => [name, extract(decodeAudio(join(folder, name), 16000))]));
  compare('features', mels.get(names[0]), expected.tensor('mel', MEL_SHAPE));

  const [events, tags] = [readStrongTable(join(folder, 'strong.tsv')), readWeakTable(join(folder, 'weak.tsv'))];
  const clips = names.map((path) => ({ path, events: events.get(path) ?? [], tags: tags.get(path) ?? [] }));
  const sets = { strong: [clips[0]], weak: [clips[1]], unlabelled: clips.slice(2) };
  const { entries, parameters, parameterCount } = Network.of(recipe, CLASSES.length).layout;
  const student = fromOfficial(readSafetensors(join(folder, 'weights.safetensors')), entries);
  const teacher = student.map((value, index) => (index < parameterCount ? 0.9 * value : value));
  const melOf = (name) => ({ shape: MEL_SHAPE, data: mels.get(name) });
  const { predict, step } = trainer(openRuntime(), recipe, sets, melOf, { weights: { student, teacher } });

  const scores = predict(names);
  compare('outputs', scores.frames, expected.tensor('eval.frames', [4, 156, 6]));
  compare('outputs', scores.clips, expected.tensor('eval.clips', [4, 6]));
  const steps = [1, 2, 3, 4].map(step);
  const losses = expected.tensor('losses', [4, 4]);
  steps.flatMap((result) => [...result.losses]).forEach((loss, index) => compare('losses', [loss], [losses[index]]));
  split(parameters, steps[0].gradients).forEach(([name, { data }], index) => {
    // Batch norm follows, so this gradient is truly zero and has no relative error.
    if (!name.endsWith('conv.bias')) compare('gradients', data, fromOfficial(expected, [parameters[index]], 'grad.'));
  });
  split(entries, steps[0].student).forEach(([, { data }], index) => {
    if (index >= parameters.length) compare('statistics', data, fromOfficial(expected, [entries[index]], 'after.'));
  });
  return errors;
}

/** A trainer on one batch of noise. */
function noiseTrainer(runtime, recipe, device) {
  const clip = { path: 'noise', events: [], tags: [] };
  const mel = randomTensor(1, MEL_SHAPE, 0, 1);
  return trainer(
    runtime,
    recipe,
    mapVectors(recipe.batch, (count) => Array(count).fill(clip)),
    () => mel,
    { device },
  );
}

/** Traces a step without running it. */
function stepWork(recipe) {
  const graphs = [];
  const blank = ({ shape, type }) => ({ shape, type, read: () => new Float32Array(), dispose() {} });
  const recorder = {
    kernels: stableHloKernels,
    upload: ({ shape, data }) => blank({ shape, type: typeOf({ data }) }),
    compile(graph) {
      graphs.push(graph);
      return () => graph.results.map(blank);
    },
  };
  noiseTrainer(recorder, recipe).step(1);
  return workOf(graphs);
}

function secondsOf(work) {
  const start = performance.now();
  work();
  return (performance.now() - start) / 1000;
}

/** Seconds a call. Each call takes the last one's output, so reading one number at the end waits for them all. */
function chainSeconds(body, { size, precision }) {
  const CALLS = 20;
  const runtime = openRuntime();
  const program = jit(runtime, ({ x }) => ({ x: body(x) }), { precision, donate: ['x'] });
  const corner = jit(runtime, ({ x }) => ({ corner: x.slice([0, 0], [1, 1]) }));
  let x = runtime.upload(randomTensor(2, [size, size]));
  const run = () => {
    for (let call = 0; call < CALLS; call++) ({ x } = program({ x }));
    take(corner({ x }).corner);
  };
  run();
  const seconds = secondsOf(run) / CALLS;
  x.dispose();
  return seconds;
}

/** A step's work at the rates that this device reaches on one large product and on one large sum. */
function floor({ recipe, size }) {
  const work = stepWork(recipe);
  // tanh keeps the numbers finite and varied: a GPU multiplies zeros faster.
  const flopsPerSecond =
    (2 * size ** 3) / chainSeconds((x) => x.matMul(x).tanh(), { size, precision: recipe.precision });
  const bytesPerSecond = (8 * size ** 2) / chainSeconds((x) => x.add(1), { size });
  const [arithmeticSeconds, memorySeconds] = [work.flops / flopsPerSecond, work.bytes / bytesPerSecond];
  const secondsPerStep = Math.max(arithmeticSeconds, memorySeconds);
  return { ...work, flopsPerSecond, bytesPerSecond, arithmeticSeconds, memorySeconds, secondsPerStep };
}

function prediction({ recipe, clips, device }) {
  const { predict } = noiseTrainer(openRuntime(), recipe, device);
  const run = () => predict(Array(clips).fill('noise'));
  run();
  return { clips, secondsPerClip: secondsOf(run) / clips };
}

serve({ selfTest: () => ({ runtime: selfTest(openRuntime()) }), parity, floor, prediction });

import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import test from 'ava';
import { exportCommand } from '../../dist/coordinator/cli/export.js';
import { importCommand } from '../../dist/coordinator/cli/import.js';
import { decodeAudio } from '../../dist/shared/audio/decode.js';
import { joinFloats } from '../../dist/shared/bytes.js';
import { wavFile } from '../../dist/shared/data/synthetic.js';
import { loadModel } from '../../dist/shared/detection/load.js';
import { InputError } from '../../dist/shared/errors.js';
import { tensorflow } from '../../dist/shared/native/tensorflow.js';
import { readModel } from '../../dist/shared/storage/model-file.js';
import { json } from '../helpers/cli.js';
import { reference, referenceTest, scratch } from '../helpers/files.js';
import { SOUNDS, untrainedModel } from '../helpers/models.js';
import { assertClose, randomTensor } from '../helpers/numbers.js';
import { CLASSES, CLIP_NAMES } from '../helpers/parity.js';
import { readSafetensors } from '../../dist/shared/storage/safetensors.js';

const binding = createRequire(import.meta.url)(tensorflow.path('tfjs-node-gpu/tfjs_binding.node'));

function runSavedModel(folder, clips) {
  const audio = binding.createTensor([clips.length, clips[0].length], binding.TF_FLOAT, joinFloats(clips));
  const outputs = binding.runSavedModel(
    binding.loadSavedModel(folder, 'serve'),
    [audio],
    'audio:0',
    'scores:0,scores:1',
  );
  return outputs.map(({ id, shape }) => ({ shape, data: binding.tensorDataSync(id) }));
}

/** Each tensor's shape and bytes. */
function tensorsIn(path) {
  const bytes = readFileSync(path);
  const start = 8 + Number(bytes.readBigUInt64LE());
  const entries = Object.entries(JSON.parse(bytes.toString('utf8', 8, start))).filter(
    ([, { dtype }]) => dtype === 'F32',
  );
  const hex = ([from, to]) => bytes.toString('hex', start + from, start + to);
  return Object.fromEntries(entries.map(([name, { shape, data_offsets }]) => [name, [shape, hex(data_offsets)]]));
}

referenceTest(
  'the official weights come back as they were, and as a SavedModel give the official scores',
  async (t) => {
    const [model, state, saved] = ['model.safetensors', 'state.safetensors', 'saved'].map((name) =>
      join(scratch(), name),
    );
    const official = reference('parity/weights.safetensors');
    await importCommand(official, { classes: CLASSES.join(), out: model });
    await exportCommand(model, { out: state });
    t.deepEqual(tensorsIn(state), tensorsIn(official));

    await exportCommand(model, { out: saved });
    const audio = CLIP_NAMES.map((name) => decodeAudio(reference('parity', name), 16000));
    const [frames, clips] = runSavedModel(saved, audio);
    const expected = readSafetensors(reference('parity/expected.safetensors'));
    assertClose(t, frames.data, expected.tensor('eval.frames', frames.shape), 1e-4);
    assertClose(t, clips.data, expected.tensor('eval.clips', clips.shape), 1e-4);

    const detector = await loadModel(model, { device: 'cpu' });
    const detections = await Promise.all(CLIP_NAMES.map((name) => detector.detect(reference('parity', name))));
    detector.close();
    const detected = joinFloats(detections.map(({ scores }) => scores.values));
    assertClose(t, detected, expected.tensor('eval.frames', frames.shape), 1e-4);
  },
);

test.serial('a baseline survives export and import, and no export replaces a model', async (t) => {
  const [state, again] = ['state.safetensors', 'again.safetensors'].map((name) => join(scratch(), name));
  const model = await untrainedModel({ base: 'baseline' });
  t.like(await json(['export', model, '--out', state]), { format: 'pytorch', classes: SOUNDS, sampleRate: 16000 });
  await exportCommand(model, { out: state });
  await importCommand(state, { classes: SOUNDS.join(), out: again });
  t.deepEqual(readModel(again).vectors, readModel(model).vectors);
  const refusal = (message) => ({ instanceOf: InputError, message });
  for (const out of [model, again, join(model, '..')]) {
    await t.throwsAsync(exportCommand(model, { out }), refusal(/is no earlier export/));
  }
  // PyTorch would load these weights, and then feed them other features.
  const other = await untrainedModel({ base: 'baseline', set: ['features.sampleRate=32000'] });
  await t.throwsAsync(exportCommand(other, { out: state }), refusal(/features.sampleRate is 32000, not 16000/));
  await t.throwsAsync(exportCommand(await untrainedModel(), { out: state }), refusal(/not the official baseline/));
});

process.env.SEDFLEET_MODEL_FILES = 'examples/attention.mjs';

for (const base of ['vggskcct', 'mdtc', 'examples/attention.yaml']) {
  test.serial(`a SavedModel of ${base} scores any number of clips as detect does`, async (t) => {
    const set = [
      'features={clipSeconds: 0.5, window: 400, hop: 150, mels: 8}',
      'model={widths: [4, 4], pooling: [[2, 4], [1, 2]], gruUnits: 4, gruLayers: 1}',
    ];
    const [model, out, path] = [await untrainedModel({ base, set }), scratch(), join(scratch(), 'noise.wav')];
    writeFileSync(path, wavFile(randomTensor(1, [8000], -0.5, 0.5).data, 16000));
    t.like(await exportCommand(model, { out }), { format: 'savedmodel', clipSamples: 8000 });
    const [frames, clips] = runSavedModel(out, [new Float32Array(8000), decodeAudio(path, 16000)]);
    const detector = await loadModel(model, { device: 'cpu' });
    const { scores } = await detector.detect(path).finally(() => detector.close());
    t.deepEqual(frames.shape, [2, 27, 4]);
    assertClose(t, frames.data.subarray(27 * 4), scores.values, 1e-4);
    assertClose(t, clips.data.subarray(4), scores.tags, 1e-4);
  });
}

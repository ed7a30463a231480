// `npm run bench -- detect`: 44.1 kHz files to a table of events, beside PyTorch and onnxruntime with the same weights
// and windows.
import { join } from 'node:path';
import { Network } from '../shared/models/network.js';
import { loadRecipe } from '../shared/recipe/load.js';
import { writeModel } from '../shared/formats/model-file.js';
import { condaPart } from '../shared/native/part.js';
import { ALLOCATOR_SETTINGS } from '../shared/runtime/cpu/environment.js';
import { packagePath } from '../shared/util/paths.js';
import { parseSizes, writeInputs } from './recordings.js';
import { comparison, inScratch, timeCommand, timePytorch, timeSedfleet } from './timing.js';

const sizes = parseSizes(['torchaudio']);
const onnxruntime = condaPart('onnxruntime', ['onnxruntime=1.26=*cpu', 'pysoundfile', 'soxr-python']);
await onnxruntime.ensure();

await inScratch(async (root) => {
  const [model, state] = ['model', 'state'].map((name) => join(root, `${name}.safetensors`));
  const [recipe, classes] = [loadRecipe('baseline'), [...'ABCDEFGHIJ']];
  const student = Network.of(recipe, classes.length).layout.initialWeights(0);
  await writeModel(model, { recipe, classes, use: 'student', vectors: { student } });
  const onnx = join(root, 'model.onnx');
  for (const out of [state, onnx]) await timeSedfleet(['export', model, '--out', out]);
  const rows = [];
  for (const { name, folder, time } of writeInputs(root, sizes)) {
    console.error(name);
    const ours = await time(() => timeSedfleet(['detect', model, folder]));
    for (const reader of sizes.readers) {
      const theirs = await time(() => timePytorch('detect.py', [reader, folder, state]));
      rows.push(comparison(name, `PyTorch, read by ${reader}`, theirs, ours));
    }
    const peer = ['-B', packagePath('bench/onnxruntime-detect.py'), folder, onnx];
    const theirs = await time(() => timeCommand(onnxruntime.path('bin/python'), peer, ALLOCATOR_SETTINGS));
    rows.push(comparison(name, 'onnxruntime', theirs, ours));
  }
  console.table(rows);
});

// `npm start`: trains a small recipe on synthetic sounds, with two workers and NATS events.
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { evaluateCommand } from '../coordinator/cli/evaluate.js';
import { formatResult } from '../coordinator/cli/run-report.js';
import { trainCommand } from '../coordinator/cli/train.js';
import { readDataset } from '../shared/data/dataset.js';
import { writeSyntheticDataset } from '../shared/data/synthetic.js';
import { Network } from '../shared/models/network.js';
import { loadRecipe } from '../shared/recipe/load.js';
import { writeModel } from '../shared/storage/model-file.js';

const RECIPE = 'small';

const folder = mkdtempSync(join(tmpdir(), 'sedfleet-demo-'));
const [data, out, untrained] = ['data', 'run', 'untrained.safetensors'].map((name) => join(folder, name));
console.error(`Mixing a synthetic data set in ${data}`);
writeSyntheticDataset(data, { strong: 120, weak: 120, unlabelled: 240, tuning: 40, test: 80 });

console.error(`Follow the run's NATS events from another terminal: npx sedfleet watch ${out}`);
console.log(formatResult(await trainCommand(RECIPE, { data, out, shards: 2, workers: 2, device: 'auto' })));

const recipe = loadRecipe(RECIPE);
const { classes } = readDataset(data);
const student = Network.of(recipe, classes.length).layout.initialWeights(recipe.seed);
await writeModel(untrained, { recipe, classes, use: 'student', vectors: { student } });
const { psds1, psds2 } = await evaluateCommand([untrained], { data, split: 'test', device: 'auto' });
console.log(`The same model untrained scores test PSDS1 ${psds1.toFixed(4)} and PSDS2 ${psds2.toFixed(4)}.`);

// `npm run bench -- NAME [OPTIONS]` runs bench/NAME.ts. docs/performance.md has the methods.

const BENCHMARKS: Record<string, string> = {
  step: 'a training step on the CPU, beside PyTorch (the default)',
  epoch: "an epoch at DESED's size on the CPU",
  pace: "a GPU's share of busy time at DESED's size, on a stand-in",
  'gpu-plan': "each recipe's kernels and memory traffic, compiled for an H100",
  'atst-sed': "that recipe's steps at the model's full size on the CPU, and the same bits after a killed worker",
  features: 'feature extraction, beside torchaudio',
  embeddings: "each backbone's embeddings, beside PyTorch",
  detect: 'detection, beside PyTorch and onnxruntime',
  score: 'exact PSDS, beside sed_scores_eval',
  data: 'data synth and data check',
  long: 'data check, train and detect on hours of audio: time, and memory by process',
  joined: "a data set's scores from its clips, and from the same audio as five long recordings",
  push: 'data push',
  scale: 'scheduling for 256 workers and 10,000 trials',
  network: 'tensors and sharded steps over a delayed line; needs root',
  tpe: "the search, beside Optuna's",
};

const [first = ''] = process.argv.slice(2);
if (['--help', '-h'].includes(first)) {
  console.log('Usage: npm run bench -- NAME [OPTIONS]\n');
  for (const [name, purpose] of Object.entries(BENCHMARKS)) console.log(`  ${name.padEnd(12)}${purpose}`);
} else {
  // Each benchmark parses the arguments that are left.
  const [name] = Object.hasOwn(BENCHMARKS, first) ? process.argv.splice(2, 1) : ['step'];
  await import(`./${name}.js`);
}

// `npm run bench:tpe`: our TPE beside Optuna's, on functions and seeds that its constants were not chosen on.
import { writeFileSync } from 'node:fs';
import { Command } from 'commander';
import * as compare from './optuna/compare.js';
import { runOptuna } from './optuna/peer.js';
import { PROBLEMS } from './optuna/problems.js';

const SAMPLERS = { default: {}, multivariate: { multivariate: true } };
/** How many trials are pending at each proposal. */
const LAGS = { 'in sequence': 0, 'as sweeps run': 3 };

const { remake } = new Command('npm run bench:tpe --')
  .option('--remake', 'run Optuna again (some minutes), and store its results for the tests')
  .parse()
  .opts();

if (remake) {
  const results: compare.PeerResults = { optuna: '', command: 'npm run bench:tpe -- --remake', regrets: {} };
  for (const [name, options] of Object.entries(SAMPLERS)) {
    ({ version: results.optuna, regrets: results.regrets[name] } = await runOptuna(PROBLEMS, options));
  }
  writeFileSync(compare.PEER_RESULTS, `${JSON.stringify(results)}\n`);
}

const peer = compare.readPeerResults();
const figure = (regrets: number[]): string => String(Number(compare.median(regrets).toPrecision(3)));

function verdict(ours: number[], theirs: number[]): string {
  const z = compare.rankSumZ(ours, theirs);
  return Math.abs(z) < compare.SIGNIFICANT ? '=' : z > 0 ? '+' : '-';
}

const rows = Object.entries(PROBLEMS).flatMap(([name, problem]) => {
  const ours = Object.values(LAGS).map((lag) => compare.ourRegrets(problem, lag));
  return compare.BUDGETS.map((trials, budget) => {
    const theirs = Object.keys(SAMPLERS).map((sampler) => peer.regrets[sampler][name][budget]);
    const cell = (own: number[]): string => `${figure(own)} (${theirs.map((other) => verdict(own, other)).join(' ')})`;
    return [name, trials, ...theirs.map(figure), ...ours.map((own) => cell(own[budget]))];
  });
});
const peers = Object.keys(SAMPLERS).map((name) => `Optuna ${name}`);
const header = ['Function, dimensions', 'Trials', ...peers, ...Object.keys(LAGS).map((name) => `Ours ${name}`)];
for (const row of [header, header.map(() => '---'), ...rows]) console.log(`| ${row.join(' | ')} |`);
console.log(`\nMedian regret over ${compare.SEEDS.length} seeds; Optuna ${peer.optuna}, in sequence.`);
console.log('Against each of its samplers, by a rank-sum test at 5%: + better, = no difference, - worse.');

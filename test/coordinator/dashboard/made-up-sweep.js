import { Store } from '../../../dist/coordinator/store/store.js';

/** A stored sweep that nothing trained. Its trials share a first stage for each twenty, and every 50th has failed. */
export function madeUpSweep(root, count) {
  const store = new Store(root);
  const stage = (id, name, after) => ({
    id,
    name,
    after,
    lineage: id,
    state: 'finished',
    step: 100,
    steps: 100,
    checkpointBytes: 0,
  });
  const trials = Array.from({ length: count }, (_, index) => {
    const [rate, dropout] = [0.618034, 0.414214].map((turn) => ((index + 1) * turn) % 1);
    const params = {
      learningRate: 1e-5 * 1000 ** rate,
      'model.dropout': dropout,
      'model.type': ['crnn', 'fdy', 'mdtc'][index % 3],
    };
    const objective = 1 - (rate - 0.6) ** 2 - 0.3 * (dropout - 0.3) ** 2 + 0.05 * (index % 3);
    const [psds1, psds2] = [0.4 * objective, 0.6 * objective];
    const metrics = {
      objective,
      tuningPsds1: psds1,
      tuningPsds2: psds2,
      tuningF1: objective,
      testPsds1: psds1,
      testPsds2: psds2,
    };
    const ending =
      index % 50 === 49 ? { state: 'failed', error: '<b>diverged</b>', metrics: null } : { state: 'finished', metrics };
    return {
      number: index + 1,
      params,
      rungs: [],
      passed: 0,
      stages: [[`first${Math.floor(index / 20)}`, `last${index}`]],
      ...ending,
    };
  });
  const ranked = trials.filter(({ metrics }) => metrics).sort((a, b) => b.metrics.objective - a.metrics.objective);
  const space = {
    learningRate: { log: [1e-5, 1e-2] },
    'model.dropout': { range: [0, 1] },
    'model.type': { values: ['crnn', 'fdy', 'mdtc'] },
  };
  const spec = { name: 'large', objective: 'psds1+psds2', set: {}, search: { method: 'random' }, space };
  const settings = { spec, recipes: [], set: [] };
  const record = { id: 'abc', folder: 'large', data: root, state: 'finished', settings, planned: count };
  store.commit('', () => {
    store.jobs.put({ ...record, kind: 'sweep', stepsTrained: 0, best: ranked[0].number });
    for (const trial of trials) {
      const [[first, last]] = trial.stages;
      store.trials.put(record.id, trial);
      store.stages.add(stage(first, 'phaseOne'));
      store.stages.add(stage(last, 'phaseTwo', first));
    }
  });
  store.close();
  return { trials, ranked };
}

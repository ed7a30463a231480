// Loaded into a scenario's processes, so that a fault can come at a chosen moment. It changes no number: it notes each
// step that an engine begins, and makes a step, a write or a start take longer.
import { appendFileSync, readFileSync, readlinkSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { Server } from 'node:http';
import { join } from 'node:path';

const folder = process.env.FAULT_PROBE;
const orders = () => JSON.parse(readFileSync(join(folder, 'orders'), 'utf8'));
const note = (fields) => appendFileSync(join(folder, 'notes'), `${JSON.stringify(fields)}\n`);
const block = (milliseconds) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);

function around(prototype, name, wrapper) {
  const original = prototype[name];
  prototype[name] = function (...args) {
    return wrapper.call(this, () => original.apply(this, args), ...args);
  };
}

async function probeEngine() {
  const { prototype } = (await import('../../../dist/shared/training/engine-host.js')).EngineHost;
  const worker = process.ppid;
  const compiled = new Set();
  const current = { worker, engine: process.pid, task: 0, cold: true };
  for (const kind of ['lease', 'contribution', 'predict']) {
    around(prototype, kind, (proceed, { program }) => {
      Object.assign(current, { task: current.task + 1, cold: !compiled.has(kind + program) });
      compiled.add(kind + program);
      if (kind === 'predict') note({ ...current, cold: false, predicts: true });
      return proceed();
    });
  }
  around(prototype, 'gradient', (proceed, { priorSteps }, plan) => {
    const [step, began] = [priorSteps + plan.step, performance.now()];
    note({ ...current, step, piece: `${step} ${plan.slots[0].key}` });
    const gradient = proceed();
    block(orders().stepMilliseconds - (performance.now() - began));
    while (step === orders().holdAt && process.ppid === worker) block(5);
    return gradient;
  });
}

/** A write whose path matches `stall` never ends. A file is left half written. */
async function probeWrites() {
  const sample = await open(folder);
  around(Object.getPrototypeOf(sample), 'sync', async function (proceed) {
    const [path, { stall }] = [readlinkSync(`/proc/self/fd/${this.fd}`), orders()];
    if (!stall || !new RegExp(stall).test(path)) return proceed();
    const stats = await this.stat();
    if (stats.isFile()) await this.truncate(stats.size >> 1);
    note({ stalled: path });
    return new Promise(() => setInterval(() => this, 1000));
  });
  await sample.close();
}

/** Gives clients the time to come back before the coordinator has started its dashboard. */
function probeStart() {
  around(Server.prototype, 'listen', function (proceed) {
    setTimeout(proceed, orders().startMilliseconds ?? 0);
    return this;
  });
}

if (process.argv[1].endsWith('engine-process.js')) await probeEngine();
else if (process.argv[2] === 'coordinator') await probeWrites().then(probeStart);

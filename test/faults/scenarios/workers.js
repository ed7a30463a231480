// A worker freezes, or is asked to leave.
import assert from 'node:assert/strict';
import { until } from '../../helpers/cli.js';
import { withRig } from '../rig/rig.js';
import { RUNS } from '../rig/work.js';

export const memberOf = async (rig, { name }) => (await rig.fleet()).workers.find((member) => member.name === name);

/** Lets training go on without the worker of `held`, until the other one is held at `step`. */
export async function takenOver(rig, held, step) {
  assert.notEqual((await rig.progress.holdAt(step)).worker, held.worker);
}

/** Until the coordinator has had the reply that the worker owed since before it was cut off. */
export async function lateReplyOf(rig, worker) {
  const [owed] = (await memberOf(rig, worker))?.tasks ?? [];
  assert.ok(owed, 'the coordinator still waits for the reply');
  return () =>
    until(async () => (await memberOf(rig, worker))?.tasks.every(({ label }) => label !== owed.label), 'a late reply');
}

export const frozen = ({ long }) =>
  withRig(async (rig) => {
    await rig.startFleet();
    for (const work of RUNS) {
      const job = await rig.begin(work, 6);
      const worker = rig.workerOf(job.held);
      rig.signal(worker, 'SIGSTOP');
      await takenOver(rig, job.held, 14);
      const lateReply = await lateReplyOf(rig, worker);
      rig.signal(worker, 'SIGCONT');
      await lateReply();
      if (long) {
        const again = rig.workerOf(await rig.progress.holdAt(22));
        rig.signal(again, 'SIGSTOP');
        await until(async () => !(await memberOf(rig, again)), 'the pings to drop it');
        rig.signal(again, 'SIGCONT');
        await until(() => memberOf(rig, again), 'it to join again');
      }
      await rig.finish(job);
    }
  });

export const drained = () =>
  withRig(async (rig) => {
    await rig.startCoordinator();
    rig.addWorker();
    for (const work of RUNS) {
      const job = await rig.begin(work, 11);
      const worker = rig.workerOf(job.held);
      const ended = worker.kill('SIGTERM');
      await worker.prints(/Draining/);
      // Long enough for the engine to look up from its lease after one step.
      rig.progress.order({ holdAt: undefined, stepMilliseconds: 300 });
      assert.equal((await ended).code, 0);
      rig.progress.order({ stepMilliseconds: 0 });
      const next = rig.addWorker();
      await rig.finish(job);
      const begun = rig.progress.notes.splice(0).filter(({ piece }) => piece);
      assert.equal(begun.length, work.steps * work.shards, 'nothing was computed twice');
      assert.ok(begun.find(({ worker }) => worker === next.pid).step < 16, 'the lease came back short');
    }
  });

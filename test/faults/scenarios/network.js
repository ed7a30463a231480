// The network goes silent, or loses and repeats messages.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { json, tinyData, until } from '../../helpers/cli.js';
import { clientOf } from '../../helpers/fleet.js';
import { scratch } from '../../helpers/scratch.js';
import { withRig } from '../rig/rig.js';
import { startRpcProxy } from '../rig/rpc-proxy.js';
import { startTcpProxy } from '../rig/tcp-proxy.js';
import { eventsOf, RUNS, RUNS_AND_SWEEP } from '../rig/work.js';
import { beginAtPace, lateReplyOf, takenOver } from './workers.js';

export const partition = ({ long }) =>
  withRig(async (rig) => {
    await rig.startCoordinator();
    const routes = [await startTcpProxy(rig), await startTcpProxy(rig)];
    await Promise.all(routes.map((via) => rig.addWorker({ via }).joined()));
    for (const work of RUNS) {
      const job = await beginAtPace(rig, work, { via: routes[0] });
      const worker = rig.workerOf(job.held);
      const route = routes[rig.workers.indexOf(worker)];
      route.silence();
      await takenOver(rig, job.held, 14);
      const lateReply = await lateReplyOf(rig, worker);
      route.heal();
      await lateReply();
      if (long || work.shards > 1) {
        // Each side has only its pings to tell it that these connections are gone for good.
        await rig.progress.holdAt(22);
        for (const { silence } of routes) silence();
        rig.progress.release();
        await until(async () => (await rig.fleet()).workers.length === 0, 'the pings to drop the workers');
        for (const { heal } of routes) heal({ forget: true });
        await job.command.prints(/Waiting for \S+ to come back/);
        await until(async () => (await rig.fleet()).workers.length === 2, 'the workers to join again');
      }
      await rig.finish(job);
    }
  });

const halts = async (rig, id) => (await eventsOf(rig.client, id)).filter(({ state }) => state === 'paused').length;

/** Resolves to a file that only the first of the two pushes had. */
async function pushTwice({ access }, { out }) {
  const data = tinyData();
  const push = () => json(['data', 'push', data, '--name', 'pushed', ...access]);
  await push();
  const clip = readdirSync(data, { recursive: true }).find((path) => /unlabel.*wav$/.test(path));
  rmSync(join(data, clip));
  assert.equal((await push()).removedFiles, 1);
  return join(out, 'data/pushed', clip);
}

export const messages = () =>
  withRig(async (rig) => {
    await rig.startCoordinator();
    const via = await startRpcProxy(rig);
    const client = clientOf(via);
    rig.atEnd(() => client.close());
    const addWorker = () => rig.addWorker({ via, env: { SEDFLEET_FEATURE_CACHE: scratch() } });
    const sweep = RUNS_AND_SWEEP.at(-1);
    // Together, as each waits out its lost messages. No work has been submitted to the folder that is cancelled.
    const [plan, removed, , , , ...jobs] = await Promise.all([
      json([...sweep.command, '--dry-run', ...via.access]),
      pushTwice(via, rig.coordinator),
      client.status(),
      client.fleet(),
      assert.rejects(client.steer({ name: 'later' }, 'cancel'), /holds no run or sweep/),
      ...RUNS_AND_SWEEP.map((work) => rig.submit(work, { via })),
    ]);
    assert.deepEqual(plan, await json([...sweep.command, '--dry-run', ...rig.coordinator.access]));
    jobs.push(await rig.submit(RUNS[0], { via, out: 'later' }));
    for (const { id } of jobs) await client.steer({ name: id }, 'pause');
    await Promise.all([addWorker().joined(), addWorker().joined()]);

    for (const job of jobs) {
      const name = job.id;
      await Promise.all([rig.progress.holdAt(12), client.steer({ name }, 'resume')]);
      assert.ok(await via.replay());
      await rig.finish(job);
      assert.equal(await halts(rig, name), 1, 'a late pause or submission changed nothing');
    }
    assert.deepEqual(via.spared(), []);
    assert.ok(!existsSync(removed), 'a late push did not bring the old data back');

    const stories = () => Promise.all(jobs.map(({ id }) => eventsOf(rig.client, id)));
    const before = await stories();
    await rig.coordinator.kill();
    await rig.restartCoordinator();
    await until(via.replay, 'the proxy to connect again');
    assert.deepEqual(await stories(), before, 'a new coordinator knows the old requests');
  });

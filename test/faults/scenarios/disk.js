// A disk fills, and is freed later.
import assert from 'node:assert/strict';
import { nativeCachePath } from '../../../dist/shared/paths.js';
import { until } from '../../helpers/cli.js';
import { withRig } from '../rig/rig.js';
import { mountSmallDisk } from '../rig/small-disk.js';
import { eventsOf, RUNS, RUNS_AND_SWEEP } from '../rig/work.js';

const times = ({ output }, pattern) => output.stderr.split(pattern).length - 1;

async function saysAgain(process, pattern, count = 1) {
  const before = times(process, pattern);
  await until(() => times(process, pattern) >= before + count, pattern);
}

export const coordinatorDisk = ({ long }) =>
  withRig(async (rig) => {
    const disk = await mountSmallDisk(rig);
    await rig.startFleet({ out: disk.folder, seenAt: disk.seenAt, launch: disk.launch });
    for (const work of RUNS_AND_SWEEP) {
      const job = await rig.begin(work, 6);
      for (const next of [work.steps - 1, undefined]) {
        disk.fill();
        rig.progress.order({ holdAt: next });
        await saysAgain(rig.coordinator, /Waiting for room on the disk/);
        const { runs, sweeps } = await rig.client.status(job.id);
        assert.equal([...runs, ...sweeps][0].state, 'running');
        const stops = long && !next;
        if (stops) assert.equal((await rig.coordinator.kill('SIGTERM')).code, 0);
        disk.free();
        if (stops) await rig.restartCoordinator();
        if (next) await rig.progress.holdAt(next);
      }
      await rig.finish(job);
    }
  });

export const workerDisk = ({ long }) =>
  withRig(async (rig) => {
    await rig.startCoordinator();
    for (const work of RUNS) {
      const disk = await mountSmallDisk(rig);
      // The long version has the compiled programs there too, which costs a compilation.
      const programs = long && { SEDFLEET_CACHE: disk.folder, SEDFLEET_NATIVE_CACHE: nativeCachePath() };
      const env = { SEDFLEET_FEATURE_CACHE: `${disk.folder}/features`, ...programs };
      const cramped = rig.addWorker({ launch: disk.launch, env });
      const job = await rig.begin(work, 3);
      disk.fill();
      rig.progress.release();
      // As often as would end the run if it were another failure.
      await saysAgain(cramped, /A task failed: .*ENOSPC/, 3);
      const roomy = rig.addWorker();
      await rig.progress.holdAt(14);
      rig.signal(roomy, 'SIGKILL');
      disk.free();
      await rig.finish(job);
      const failures = (await eventsOf(rig.client, job.id)).filter(({ state }) => state === 'failed');
      assert.deepEqual(failures, []);
      await cramped.kill();
    }
  });

// XLA's own CUDA plugin, with no GPU. It is gigabytes, so these cases are skipped unless it is already installed.
import test from 'ava';
import { FUNCTIONS } from '../../dist/shared/engine/pjrt/abi.js';
import { LAYOUTS, struct } from '../../dist/shared/engine/pjrt/structs.js';
import { cudaPlugin } from '../../dist/shared/native/cuda.js';
import { GPU, launchWith } from '../helpers/pjrt-engine.js';

const pluginTest = cudaPlugin.installed ? test.serial : test.serial.skip;
const launch = (t) => launchWith(t, { SEDFLEET_PJRT_PLUGIN: '', LD_LIBRARY_PATH: '' }, { ...GPU, id: '-1' });

pluginTest("the plugin loads, accepts the client's options, and says that it has no device", async (t) => {
  await t.throwsAsync(launch(t).call('open'), { message: /PJRT_Client_Create: No visible GPU devices/ });
});

pluginTest('each function is where the table has it, and gets a struct that is long enough', async (t) => {
  // These two cannot return an error.
  const names = Object.keys(FUNCTIONS).filter((name) => !['Error_Destroy', 'Error_Message'].includes(name));
  const refusals = await launch(t).call('refusals', names);
  names.forEach((name, index) => {
    const [, refused, size] = /Unexpected PJRT_(\w+?)(?:_Args)? size: expected\D*(\d+)/.exec(refusals[index]) ?? [];
    // One of the plugin's messages has a capital in the wrong place.
    t.is(refused?.toLowerCase(), name.toLowerCase(), refusals[index]);
    t.true(
      Number(size) > LAYOUTS[`${name}_Args`].size - 8 && Number(size) <= struct(`${name}_Args`, {}).length,
      refusals[index],
    );
  });
});

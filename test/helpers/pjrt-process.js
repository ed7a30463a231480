// A child for tests of what a process learns from its environment.
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { once } from 'node:events';
import koffi from 'koffi';
import { findDevices } from '../../dist/shared/engine/devices.js';
import { Plugin } from '../../dist/shared/engine/pjrt/plugin.js';
import { serve } from '../../dist/shared/process/serve.js';

const open = async () => (await import('../../dist/shared/engine/open.js')).openRuntime();
const selfTest = async () => (await import('../../dist/shared/engine/self-test.js')).selfTest(await open());

const service = {
  findDevices,
  selfTest,
  open: async () => (await open()).description,
  selfTestInThreads: (length) =>
    Promise.all(Array.from({ length }, async () => (await once(new Worker(new URL(import.meta.url)), 'message'))[0])),
  variable: (name) => process.env[name],
  compilations: () => koffi.load(process.env.SEDFLEET_ENGINE_PLUGIN).func('long TestPluginCount(str)')('compilations'),
  /** A real plugin answers an empty struct with the struct's name and the size that it expects. */
  refusals(names) {
    const plugin = new Plugin(process.env.SEDFLEET_ENGINE_PLUGIN);
    return names.map((name) => {
      try {
        return plugin.call(name, { struct_size: 0 }) && 'accepted';
      } catch (error) {
        return error.message;
      }
    });
  },
};

if (isMainThread) serve(service);
else {
  parentPort.postMessage(await selfTest());
  // Ending a thread that holds native code is unsafe.
  parentPort.on('message', () => {});
}

import { engineEnvironment } from './dist/shared/engine/environment.js';

export default {
  files: ['test/**/*.test.js'],
  // Native addons must not be unloaded with a thread.
  workerThreads: false,
  timeout: '5m',
  // NODE_PATH lets tfjs-node-gpu, which lives in the cache, find this project's TensorFlow.js.
  environmentVariables: { ...engineEnvironment(2), NODE_PATH: 'node_modules' },
};

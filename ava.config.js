export default { files: ['test/**/*.test.js'], workerThreads: false, timeout: '5m' };

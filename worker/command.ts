import { availableParallelism, hostname } from 'node:os';
import type { Command } from 'commander';
import { count, deviceOption, tokenFileOption } from '../shared/cli.js';
import { findDevices } from '../shared/engine/devices.js';
import { stopSignal } from '../shared/process/signals.js';
import { readToken } from '../shared/rpc/token.js';

export function addWorkerCommand(program: Command): void {
  program
    .command('worker')
    .description('compute for a coordinator, until stopped')
    .requiredOption('--coordinator <host:port>', 'the coordinator to join')
    .addOption(tokenFileOption())
    .option('--name <name>', 'how events name this worker (default: host and process id)')
    .option('--threads <n>', 'what a run that starts on this worker should use', count(1024), availableParallelism())
    .addOption(deviceOption())
    .action(async ({ coordinator: address, tokenFile, name = `${hostname()}-${process.pid}`, threads, device }) => {
      const common = { address, token: readToken(tokenFile), threads, signal: stopSignal(), log: console.error };
      const [devices, { runWorker }] = await Promise.all([findDevices(device), import('./worker.js')]);
      // Each device joins by itself, and has an engine process of its own.
      await Promise.all(
        devices.map((own) =>
          runWorker({ ...common, device: own, name: devices.length > 1 ? `${name}-gpu${own.id}` : name }),
        ),
      );
    });
}

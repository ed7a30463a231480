import { availableParallelism } from 'node:os';
import type { Command } from 'commander';
import { count, tokenFileOption } from '../shared/cli.js';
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
    .action(async ({ coordinator: address, tokenFile, name, threads }) => {
      const [token, signal] = [readToken(tokenFile), stopSignal()];
      await (await import('./worker.js')).runWorker({ address, token, name, threads, signal, log: console.error });
    });
}

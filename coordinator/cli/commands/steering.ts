import { Option, type Command } from 'commander';
import { accessOptions, count, joinOption, jsonOption, print } from '../../../shared/cli.js';
import { natsOptions } from './options.js';

const TARGET = "the folder of a run or a sweep; with --coordinator, one within the coordinator's, or an id";

const ACTIONS = {
  pause: 'take work off the workers, and keep what it has done',
  resume: 'go on with work that is paused, or that failed or was cancelled',
  cancel: 'end work, and keep what it has done',
};

const trialOption = (purpose: string): Option => new Option('--trial <n>', purpose).argParser(count(200_000));
const linesOption = (): Option => new Option('--lines', 'print each event as a line of JSON').conflicts('json');

export function addSteering(program: Command): void {
  const add = (name: string, description: string): Command =>
    accessOptions(program.command(name).description(description), joinOption('ask this coordinator')).addOption(
      jsonOption(),
    );

  add('status', 'show runs, sweeps and workers, and why each worker does what it does')
    .argument('[work]', TARGET, '.')
    .option('--all', 'list every trial and worker')
    .addOption(new Option('--csv', "print a sweep's trials as CSV").conflicts('json'))
    .action(async (target, options) => (await import('../status.js')).statusCommand(target, options));

  natsOptions(add('watch', "follow a run's or a sweep's events, from the first"), 'read this server instead')
    .argument('[work]', TARGET)
    .option('--run <id>', 'with --nats, follow this run or sweep alone and end with it')
    .addOption(linesOption())
    .action(async (target, options) => (await import('../watch.js')).watchCommand(target, options));

  add('logs', 'print what has happened, a line for each event')
    .argument('[work]', TARGET, '.')
    .addOption(trialOption("that of one trial's stages"))
    .option('--steps', 'with a line for each step')
    .option('-f, --follow', 'go on until the work ends')
    .addOption(linesOption())
    .action(async (target, options) => (await import('../watch.js')).logsCommand(target, options));

  program
    .command('dashboard')
    .description('show the runs and sweeps in a folder in a browser, whether finished or going')
    .argument('[folder]', 'the --out of a run, a sweep or a coordinator', '.')
    .option('--port <n>', 'on 127.0.0.1 (default: 7072, or else a free port)', count(65_535))
    .addOption(jsonOption())
    .action(async (folder, options) => (await import('../dashboard.js')).dashboardCommand(folder, options));

  for (const action of ['pause', 'resume', 'cancel'] as const) {
    const command = add(action, ACTIONS[action]).argument('<work>', TARGET);
    if (action === 'cancel') command.addOption(trialOption('only this trial of a sweep'));
    command.action(async (target, options) => {
      const { steerCommand, formatSteered } = await import('../steer.js');
      print(await steerCommand(action, target, options), options, formatSteered);
    });
  }

  add('fetch', "copy a run's model, or a sweep's results and best model")
    .argument('<work>', TARGET)
    .option('--out <dir>', 'where the files go', '.')
    .addOption(trialOption("this trial's model instead"))
    .option('--force', 'replace another model that is there')
    .action(async (target, options) => {
      print(await (await import('../steer.js')).fetchCommand(target, options), options, ({ files }) =>
        files.join('\n'),
      );
    });
}

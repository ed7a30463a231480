import { Option, type Command } from 'commander';
import { count, deviceOption, jsonOption, print, tokenFileOption } from '../../../shared/cli.js';

const nats = (purpose: string): Option => new Option('--nats <url>', purpose).env('SEDFLEET_NATS');

export function addTraining(program: Command): void {
  program
    .command('train')
    .description('train a recipe; the same command again resumes it')
    .argument('<recipe>', 'a built-in recipe, such as baseline, or a YAML file')
    .requiredOption('--data <dir>', "a data set in DESED's layout")
    .requiredOption('--out <dir>', 'where the checkpoints and the model go')
    .option(
      '--set <field=value>',
      'override a field of every stage, or STAGE.FIELD of one; may be repeated',
      (value, all: string[] = []) => [...all, value],
    )
    .option('--shards <n>', 'split each batch into this many parts', count(1024))
    .addOption(
      new Option('--workers <n>', 'local workers (default: as many as help)')
        .argParser(count(256))
        .conflicts('coordinator'),
    )
    .addOption(deviceOption())
    .option('--threads <n>', "each worker's threads, fixed at the run's start", count(1024))
    .addOption(nats('publish events here instead of on a server of its own'))
    .option('--coordinator <host:port>', 'submit to a coordinator; --data and --out are then within its folders')
    .addOption(tokenFileOption())
    .addOption(jsonOption())
    .action(async (recipe, options) => {
      const [{ trainCommand }, { formatResult }] = await Promise.all([
        import('../train.js'),
        import('../run-report.js'),
      ]);
      print(await trainCommand(recipe, options), options, formatResult);
    });

  program
    .command('coordinator')
    .description('serve workers, and train the runs that are submitted')
    .requiredOption('--data <dir>', 'the folder that holds the data sets')
    .requiredOption('--out <dir>', "the folder for the store and each run's output")
    .option('--listen <host:port>', 'the address to serve on', '127.0.0.1:7070')
    .addOption(deviceOption())
    .addOption(nats('publish events here'))
    .addOption(tokenFileOption())
    .action(async (options) => (await import('../serve.js')).coordinatorCommand(options));

  program
    .command('watch')
    .description("follow a run's events, from its first")
    .argument('[dir]', "a run's --out folder")
    .addOption(nats('read this server instead'))
    .option('--run <id>', 'with --nats, follow this run alone and end with it')
    .option('--lines', 'print each event as a line of JSON')
    .addOption(jsonOption().conflicts('lines'))
    .action(async (folder, options) => (await import('../watch.js')).watchCommand(folder, options));
}

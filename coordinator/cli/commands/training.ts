import { Option, type Command } from 'commander';
import {
  accessOptions,
  count,
  deviceOption,
  joinOption,
  jsonOption,
  print,
  servingOptions,
} from '../../../shared/cli.js';
import { diskBudgetOption, natsOptions } from './options.js';

function submitting(command: Command): Command {
  command
    .requiredOption('--data <dir>', "a data set in DESED's layout, or its description")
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
    .option('--threads <n>', "each worker's threads, fixed at the start", count(1024))
    .option('--no-dashboard', 'serve no dashboard for local work');
  natsOptions(command, 'publish events here instead of on a server of its own');
  return accessOptions(command, joinOption('submit to a coordinator; --data and --out are then within its folders'))
    .option('--detach', 'with --coordinator: print the id, and do not wait')
    .addOption(jsonOption());
}

export function addTraining(program: Command): void {
  const train = program
    .command('train')
    .description('train a recipe; the same command again resumes it')
    .argument('<recipe>', 'a built-in recipe, such as baseline, or a YAML file')
    .requiredOption('--out <dir>', 'where the checkpoints and the model go');
  submitting(train).action(async (recipe, options) => {
    const [commands, { formatResult }] = await Promise.all([import('../train.js'), import('../run-report.js')]);
    if (options.detach) print(await commands.detachedTrainCommand(recipe, options), options, ({ id }) => id);
    else print(await commands.trainCommand(recipe, options), options, formatResult);
  });

  const sweep = program
    .command('sweep')
    .description('search over a recipe; the same command again resumes it')
    .argument('<file>', 'a YAML file, or a built-in sweep')
    .option('--out <dir>', 'where the results go; sweeps in one folder share their stages')
    .option('--dry-run', 'print the tree of stages and its steps, and train nothing')
    .addOption(
      new Option('--extend <trial>', 'train this trial on, to the length that --set gives')
        .argParser(count(200_000))
        .conflicts('dryRun'),
    )
    .addOption(diskBudgetOption().conflicts('coordinator'))
    .addOption(new Option('--csv', 'print the trials as CSV').conflicts(['json', 'dryRun', 'detach']));
  submitting(sweep).action(
    async (file, options) => void (await (await import('../sweep.js')).sweepCommand(file, options)),
  );

  const coordinator = program
    .command('coordinator')
    .description('serve workers, and train the runs and sweeps that are submitted')
    .requiredOption('--out <dir>', 'the folder for the store and all output')
    .option('--data <dir>', 'the folder that holds the data sets, besides those that are pushed')
    .option('--listen <host:port>', 'the address to serve on', '127.0.0.1:7070')
    .option('--dashboard <host:port>', 'over TLS unless on loopback (default: 127.0.0.1:7072, or else a free port)')
    .option('--no-dashboard', 'serve no dashboard')
    .option(
      '--dashboard-host <name>',
      'a name by which browsers reach the dashboard, besides localhost; may be repeated',
      (name, all: string[] = []) => [...all, name],
    )
    .option('--token-file <file>', "the clients' token, or SEDFLEET_TOKEN (default: made in --out)")
    .option('--worker-token-file <file>', "the workers' token, or SEDFLEET_WORKER_TOKEN (default: made in --out)")
    .option('--tls-cert <file>', 'a certificate of your own, in PEM (default: made in --out)')
    .option('--tls-key <file>', 'its key')
    .addOption(deviceOption())
    .addOption(new Option('--prefer <kind>', 'the kind of worker that new work waits for').choices(['cpu', 'cuda']))
    .addOption(diskBudgetOption());
  servingOptions(natsOptions(coordinator, 'publish events here')).action(async (options) =>
    (await import('../serve.js')).coordinatorCommand(options),
  );
}

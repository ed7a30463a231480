import { InvalidArgumentError, Option, type Command } from 'commander';
import { accessOptions, count, joinOption, jsonOption, print } from '../../../shared/cli.js';

const DATA = "a folder in DESED's layout or with a dataset.yaml, or such a YAML file";

const number =
  (least: number, most: number, whole = false) =>
  (text: string): number => {
    const value = text.trim() === '' ? NaN : Number(text);
    if (value >= least && value <= most && (!whole || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${whole ? 'whole ' : ''}number from ${least} to ${most}.`);
  };

/** `LEAST,MOST`, or one number for both. */
function rangeOption(flags: string, purpose: string, parse: (text: string) => number, usual: number[]): Option {
  return new Option(flags, purpose).default(usual, usual.join()).argParser((text) => {
    const [least, most = least, ...more] = text.split(',').map(parse);
    if (more.length > 0 || least > most) throw new InvalidArgumentError('Give LEAST,MOST or a single number.');
    return [least, most];
  });
}

export function addData(program: Command): void {
  const data = program
    .command('data')
    .description('check a data set, mix one from your own recordings, or push one to a coordinator');

  data
    .command('check')
    .description("listen to a data set's clips and read its tables, and say what is wrong")
    .argument('<data>', DATA)
    .option('--recipe <recipe>', 'whose batch, clip length and sample rate the data must suit', 'baseline')
    .option('--set <field=value>', 'override a field of the recipe; may be repeated', (value, all: string[] = []) => [
      ...all,
      value,
    ])
    .option('--strict', 'exit with status 2 on warnings too, and not only where training would refuse the data')
    .addOption(jsonOption())
    .action(async (path, options) => {
      const { checkCommand, formatCheck } = await import('../data-check.js');
      const check = await checkCommand(path, options);
      print(check, options, formatCheck);
      if (!check.ok || (options.strict && check.findings.length > 0)) process.exitCode = 2;
    });

  data
    .command('synth')
    .description('mix strongly labelled soundscapes into a data set that train takes')
    .requiredOption('--events <dir>', 'holds a folder of recordings for each class')
    .option('--backgrounds <dir>', 'recordings in which no class is heard (default: generated noise)')
    .requiredOption('--out <dir>', 'a new or empty folder for the data set')
    .option('--clips <n>', 'in all; a tenth is for tuning and a tenth for testing', number(4, 100_000, true), 1000)
    .option('--seconds <s>', "each clip's length", number(0.1, 120), 10)
    .addOption(rangeOption('--events-per-clip <least,most>', 'recordings in each clip', number(0, 20, true), [1, 4]))
    .addOption(rangeOption('--snr <least,most>', 'decibels of an event over its background', number(-40, 60), [6, 30]))
    .option('--trim <db>', "what is this far under a recording's loudest moment is silence", count(120), 30)
    .option('--sample-rate <hz>', "the clips' rate", number(1000, 192_000, true), 16_000)
    .option('--seed <n>', 'the same seed and recordings give the same files', number(0, 2 ** 32 - 1, true), 0)
    .addOption(jsonOption())
    .action(async (options) => {
      const { formatSynthesis, synthCommand } = await import('../data-synth.js');
      print(await synthCommand(options), options, formatSynthesis);
    });

  accessOptions(data.command('push'), joinOption('the coordinator to send it to').makeOptionMandatory())
    .description('send a coordinator what it lacks of a data set; the same command again resumes')
    .argument('<data>', DATA)
    .option('--name <name>', "what --data is to call it there (default: its folder's or its description's name)")
    .addOption(jsonOption())
    .action(async (path, options) => {
      const { formatPush, pushCommand } = await import('../data-push.js');
      print(await pushCommand(path, options), options, formatPush);
    });
}

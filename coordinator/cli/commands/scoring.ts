import { InvalidArgumentError, Option, type Command } from 'commander';
import { count, deviceOption, jsonOption, print } from '../../../shared/cli.js';

export const weightsOption = (): Option =>
  new Option('--weights <name>', "instead of the model's own choice").choices(['student', 'teacher']);

function seed(text: string): number {
  if (!/^\d{1,10}$/.test(text)) throw new InvalidArgumentError('Give a whole number of at most ten digits.');
  return Number(text);
}

const withExtras = (command: Command): Command =>
  command
    .addOption(
      new Option('--bootstrap [samples]', 'add 95 % intervals, by resampling the clips')
        .preset('1000')
        .argParser(count(10_000)),
    )
    .option('--seed <number>', 'for the resampling', seed, 0)
    .option('--roc <file.svg>', 'draw the PSD-ROCs');

export function addScoring(program: Command): void {
  withExtras(program.command('evaluate'))
    .description('score a model on a split of a data set')
    .argument('<models...>', 'a model or a checkpoint, or several as an ensemble')
    .requiredOption('--data <dir>', "a data set in DESED's layout, or its description")
    .option('--split <name>', 'test, tuning, or a folder under audio/ such as eval/public', 'test')
    .option('--exact', 'use every score as a threshold, instead of 50 thresholds')
    .addOption(weightsOption())
    .addOption(deviceOption())
    .addOption(jsonOption())
    .action(async (models, options) => {
      const { evaluateCommand, formatEvaluation } = await import('../evaluate.js');
      print(await evaluateCommand(models, options), options, formatEvaluation);
    });

  program
    .command('detect')
    .description('find the events in recordings of any length, and print them as a DESED table')
    .usage('[options] <model...> <audio...>')
    .argument('<paths...>', 'a model, or several as an ensemble, and then audio files or folders')
    .option('--scores <dir>', "also write each file's frame scores here, as sed_scores_eval reads them")
    .option('--labels <dir>', "also write each file's events here, as Audacity labels")
    .option('--pictures <dir>', "also draw each file's spectrogram and events here, as SVG")
    .addOption(weightsOption())
    .addOption(deviceOption())
    .addOption(jsonOption())
    .action(async (paths, options) => (await import('../detect.js')).detectCommand(paths, options));

  withExtras(program.command('score'))
    .description("score any system's detections or frame scores")
    .requiredOption('--truth <tsv>', 'the true events')
    .requiredOption('--durations <tsv>', "each clip's duration")
    .option('--detections <dir>', 'tables of events, one for each threshold')
    .option('--scores <dir>', 'tables of frame scores, one for each clip; exact and unfiltered')
    .addOption(jsonOption())
    .action(async (options) => {
      const [{ scoreCommand }, { formatScore, withPicture }] = await Promise.all([
        import('../score.js'),
        import('../score-report.js'),
      ]);
      print(await withPicture(scoreCommand(options), options), options, formatScore);
    });
}

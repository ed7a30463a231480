import { Option, type Command } from 'commander';
import { deviceOption, jsonOption, print } from '../../../shared/cli.js';

const weights = (): Option =>
  new Option('--weights <name>', "instead of the model's own choice").choices(['student', 'teacher']);

export function addScoring(program: Command): void {
  program
    .command('evaluate')
    .description('score a model on a split of a data set')
    .argument('<models...>', 'a model or a checkpoint, or several as an ensemble')
    .requiredOption('--data <dir>', "a data set in DESED's layout")
    .option('--split <name>', 'test, tuning, or a folder under audio/ such as eval/public', 'test')
    .option('--exact', 'use every score as a threshold, instead of 50 thresholds')
    .addOption(weights())
    .addOption(deviceOption())
    .addOption(jsonOption())
    .action(async (models, options) => {
      const { evaluateCommand, formatEvaluation } = await import('../evaluate.js');
      print(await evaluateCommand(models, options), options, formatEvaluation);
    });

  program
    .command('detect')
    .description('find the events in audio files, and print them as a DESED table')
    .usage('[options] <model...> <audio...>')
    .argument('<files...>', 'a model, or several as an ensemble, and then the audio')
    .option('--scores <dir>', "also write each file's frame scores here")
    .addOption(weights())
    .addOption(deviceOption())
    .addOption(jsonOption())
    .action(async (files, options) => {
      const { detectCommand, formatDetections } = await import('../detect.js');
      print(await detectCommand(files, options), options, formatDetections);
    });

  program
    .command('score')
    .description("score any system's detections or frame scores")
    .requiredOption('--truth <tsv>', 'the true events')
    .requiredOption('--durations <tsv>', "each clip's duration")
    .option('--detections <dir>', 'tables of events, one for each threshold')
    .option('--scores <dir>', 'tables of frame scores, one for each clip; exact and unfiltered')
    .addOption(jsonOption())
    .action(async (options) => {
      const [{ scoreCommand }, { formatScore }] = await Promise.all([
        import('../score.js'),
        import('../score-report.js'),
      ]);
      print(scoreCommand(options), options, formatScore);
    });

  program
    .command('import')
    .description("make a model from the official baseline's weights")
    .argument('<state>', 'its PyTorch state dictionary, as safetensors')
    .requiredOption('--classes <a,b,...>', 'the classes, in the order of its outputs')
    .requiredOption('--out <file>', 'the model to write')
    .addOption(jsonOption())
    .action(async (state, options) => {
      const imported = await (await import('../import.js')).importCommand(state, options);
      print(imported, options, ({ model, parameters }) => `Wrote ${model}, with ${parameters} parameters`);
    });
}

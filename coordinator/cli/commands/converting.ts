import { Option, type Command } from 'commander';
import { deviceOption, jsonOption, print } from '../../../shared/cli.js';
import { weightsOption } from './scoring.js';

export function addConverting(program: Command): void {
  program
    .command('import')
    .description("make a model from the official baseline's weights")
    .argument('<state>', 'its PyTorch state dictionary, as safetensors')
    .requiredOption('--classes <a,b,...>', 'the classes, in the order of its outputs')
    .requiredOption('--out <file>', 'the model to write')
    .addOption(jsonOption())
    .action(async (state, options) => {
      const imported = await (await import('../import.js')).importCommand(state, options);
      print(
        imported,
        options,
        ({ model, parameters, notes }) => `Wrote ${model}, with ${parameters} parameters\nNote: ${notes.join()}`,
      );
    });

  program
    .command('export')
    .description('write a model for PyTorch or TensorFlow')
    .argument('<model>', 'a model or a checkpoint')
    .requiredOption('--out <path>', 'a .safetensors file for PyTorch, or a folder for a SavedModel')
    .addOption(
      new Option(
        '--format <name>',
        'pytorch: the baseline under its official names; savedmodel: any model, from audio to scores (default: by --out)',
      ).choices(['pytorch', 'savedmodel']),
    )
    .addOption(weightsOption())
    .addOption(jsonOption())
    .action(async (model, options) => {
      const { exportCommand, formatExport } = await import('../export.js');
      print(await exportCommand(model, options), options, formatExport);
    });

  program
    .command('features')
    .description("compute audio's features into the cache, ahead of training")
    .argument('<recipe>', 'a built-in name or a YAML file')
    .argument('<audio...>', 'files or folders')
    .option('--set <key=value>', 'override a field of the recipe', (next, all: string[] = []) => [...all, next])
    .addOption(deviceOption())
    .addOption(jsonOption())
    .action(async (recipe, paths, options) => {
      const prepared = await (await import('../features.js')).featuresCommand(recipe, paths, options);
      print(prepared, options, ({ files, cache }) => `The features of ${files} files are in ${cache}`);
    });
}

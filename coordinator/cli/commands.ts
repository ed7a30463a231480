// Each command's code loads only when it runs, which keeps `--help` quick.
import { Option, type Command } from 'commander';
import { count, deviceOption, print, tokenFileOption } from '../../shared/cli.js';

const json = (): Option => new Option('--json', 'print one JSON value');
const nats = (purpose: string): Option => new Option('--nats <url>', purpose).env('SEDFLEET_NATS');
const weights = (): Option =>
  new Option('--weights <name>', "instead of the model's own choice").choices(['student', 'teacher']);

function addTraining(program: Command): void {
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
    .addOption(json())
    .action(async (recipe, options) => {
      const [{ trainCommand }, { formatResult }] = await Promise.all([import('./train.js'), import('./run-report.js')]);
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
    .action(async (options) => (await import('./serve.js')).coordinatorCommand(options));

  program
    .command('watch')
    .description("follow a run's events, from its first")
    .argument('[dir]', "a run's --out folder")
    .addOption(nats('read this server instead'))
    .option('--run <id>', 'with --nats, follow this run alone and end with it')
    .option('--lines', 'print each event as a line of JSON')
    .addOption(json().conflicts('lines'))
    .action(async (folder, options) => (await import('./watch.js')).watchCommand(folder, options));
}

function addScoring(program: Command): void {
  program
    .command('evaluate')
    .description('score a model on a split of a data set')
    .argument('<models...>', 'a model or a checkpoint, or several as an ensemble')
    .requiredOption('--data <dir>', "a data set in DESED's layout")
    .option('--split <name>', 'test, tuning, or a folder under audio/ such as eval/public', 'test')
    .option('--exact', 'use every score as a threshold, instead of 50 thresholds')
    .addOption(weights())
    .addOption(deviceOption())
    .addOption(json())
    .action(async (models, options) => {
      const { evaluateCommand, formatEvaluation } = await import('./evaluate.js');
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
    .addOption(json())
    .action(async (files, options) => {
      const { detectCommand, formatDetections } = await import('./detect.js');
      print(await detectCommand(files, options), options, formatDetections);
    });

  program
    .command('score')
    .description("score any system's detections or frame scores")
    .requiredOption('--truth <tsv>', 'the true events')
    .requiredOption('--durations <tsv>', "each clip's duration")
    .option('--detections <dir>', 'tables of events, one for each threshold')
    .option('--scores <dir>', 'tables of frame scores, one for each clip; exact and unfiltered')
    .addOption(json())
    .action(async (options) => {
      const [{ scoreCommand }, { formatScore }] = await Promise.all([
        import('./score.js'),
        import('./score-report.js'),
      ]);
      print(scoreCommand(options), options, formatScore);
    });

  program
    .command('import')
    .description("make a model from the official baseline's weights")
    .argument('<state>', 'its PyTorch state dictionary, as safetensors')
    .requiredOption('--classes <a,b,...>', 'the classes, in the order of its outputs')
    .requiredOption('--out <file>', 'the model to write')
    .addOption(json())
    .action(async (state, options) => {
      const imported = await (await import('./import.js')).importCommand(state, options);
      print(imported, options, ({ model, parameters }) => `Wrote ${model}, with ${parameters} parameters`);
    });
}

function addUpkeep(program: Command): void {
  program
    .command('setup')
    .description('install the native libraries now, rather than at first use')
    .addOption(deviceOption())
    .action(async (options) => (await import('./setup.js')).setupCommand(options));

  program
    .command('doctor')
    .description('say which libraries and devices work, and what to do about the rest')
    .addOption(json())
    .action(async (options) => {
      const { doctorCommand, formatDiagnosis } = await import('./doctor.js');
      const diagnosis = await doctorCommand();
      print(diagnosis, options, formatDiagnosis);
      if (!diagnosis.ok) process.exitCode = 1;
    });
}

export function addCoordinatorCommands(program: Command): void {
  addTraining(program);
  addScoring(program);
  addUpkeep(program);
}

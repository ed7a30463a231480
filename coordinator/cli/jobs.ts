// The commands that look at jobs or steer them: `status`, `watch`, `logs`, `dashboard`, `pause` and the like, and `fetch`.
import { once } from 'node:events';
import { Option, type Command } from 'commander';
import { accessOptions, count, joinOption, jsonOption, print, stopSignal } from '../../shared/process/command-line.js';
import { InputError } from '../../shared/util/errors.js';
import { printable } from '../../shared/util/text.js';
import type { TargetOptions } from '../api/source.js';
import type { Steered } from '../jobs/steering.js';
import type { NatsAccess } from '../reports/nats/nats.js';
import { isEnding, type RunEvent } from '../store/events.js';
import { describe, formatWork } from './format.js';
import { natsOptions } from './options.js';
import type { Display, SweepDisplay } from './progress.js';

interface Printing {
  json?: boolean;
  lines?: boolean;
}

interface WatchOptions extends Partial<NatsAccess>, TargetOptions, Printing {
  run?: string;
}

const logged = <Options>(options: Options): Options => ({ ...options, log: console.error });

async function display(events: AsyncIterable<RunEvent>, several: boolean): Promise<void> {
  const { Display, formatResult, SweepDisplay } = await import('./progress.js');
  const displays = new Map<string, Display | SweepDisplay>();
  for await (const event of events) {
    const kind = event.type === 'sweep' ? SweepDisplay : Display;
    // A sweep's first events are those of its workers, which a run's display shows too.
    if (!displays.has(event.run) || (kind === SweepDisplay && !(displays.get(event.run) instanceof kind))) {
      displays.set(event.run, new kind(process.stdout, several ? `${event.run}  ` : ''));
    }
    const display = displays.get(event.run)!;
    display.show(event);
    if (isEnding(event)) {
      display.log(event.type === 'run' && event.state === 'finished' ? formatResult(event.result) : describe(event));
    }
  }
}

const isProgress = (event: RunEvent): boolean =>
  event.type === 'step' || (event.type === 'run' && event.state === 'preparing' && event.done < event.total);

async function printJson(events: AsyncIterable<RunEvent>, { lines }: Printing): Promise<void> {
  let count = 0;
  for await (const event of events) console.log(`${lines ? '' : count++ === 0 ? '[' : ','}${JSON.stringify(event)}`);
  if (!lines) console.log(count === 0 ? '[]' : ']');
}

async function watchCommand(target: string | undefined, options: WatchOptions): Promise<void> {
  const { nats, run, json, lines, coordinator } = options;
  const direct = target === undefined && nats !== undefined;
  if (!direct && target === undefined && coordinator === undefined) {
    throw new InputError('give the folder of a run or a sweep, or --nats');
  }
  const several = direct && run === undefined;
  if (json && several) throw new InputError('--json needs a folder or --run, as all runs never end; use --lines');
  const { watchNats, watchJob } = await import('../api/watch.js');
  const events = direct ? watchNats({ ...options, nats }, run) : watchJob(target ?? run ?? '.', logged(options));
  return json || lines ? printJson(events, options) : display(events, several);
}

async function logsCommand(
  target: string,
  options: TargetOptions & Printing & { follow?: boolean; steps?: boolean },
): Promise<void> {
  const { readEvents } = await import('../api/watch.js');
  async function* events(): AsyncGenerator<RunEvent> {
    for await (const event of readEvents(target, logged(options))) if (options.steps || !isProgress(event)) yield event;
  }
  if (options.json || options.lines) return printJson(events(), options);
  for await (const event of events()) {
    const stage = event.stage && event.type !== 'stage' ? `${event.stage}  ` : '';
    console.log(printable(`${event.time}  ${stage}${describe(event)}`));
  }
}

async function dashboardCommand(folder: string, options: { port?: number; json?: boolean }): Promise<void> {
  const signal = stopSignal();
  const dashboard = await (await import('../api/folder-dashboard.js')).openDashboard(folder, options.port);
  print({ url: dashboard.link }, options, ({ url }) => `Dashboard: ${url}`);
  if (!signal.aborted) await once(signal, 'abort');
  dashboard.close();
}

const formatSteered = (all: Steered[]): string =>
  printable(
    all
      .map(
        ({ id, folder, trial, state }) => `${trial ? `Trial ${trial} of ` : ''}${formatWork(folder, id)} is ${state}`,
      )
      .join('\n'),
  ) || 'Nothing has been submitted';

const TARGET = "the folder of a run or a sweep; with --coordinator, one within the coordinator's, or an id";

const ACTIONS = {
  pause: 'take a job off the workers, and keep what it has done',
  resume: 'go on with a job that is paused, or that failed or was cancelled',
  cancel: 'end a job, and keep what it has done',
};

const trialOption = (purpose: string): Option => new Option('--trial <n>', purpose).argParser(count(200_000));
const linesOption = (): Option => new Option('--lines', 'print each event as a line of JSON').conflicts('json');

export function addJobs(program: Command): void {
  const add = (name: string, description: string): Command =>
    accessOptions(program.command(name).description(description), joinOption('ask this coordinator')).addOption(
      jsonOption(),
    );

  add('status', 'show runs, sweeps and workers, and why each worker does what it does')
    .argument('[job]', TARGET, '.')
    .option('--all', 'list every trial and worker')
    .addOption(new Option('--csv', "print a sweep's trials as CSV").conflicts('json'))
    .action(async (target, options) => {
      const [{ status }, { printStatus }] = await Promise.all([
        import('../api/source.js'),
        import('./status-report.js'),
      ]);
      printStatus(await status(target, logged(options)), target, options);
    });

  natsOptions(add('watch', "follow a run's or a sweep's events, from the first"), 'read this server instead')
    .argument('[job]', TARGET)
    .option('--run <id>', 'with --nats, follow this run or sweep alone and end with it')
    .addOption(linesOption())
    .action(watchCommand);

  add('logs', 'print what has happened, a line for each event')
    .argument('[job]', TARGET, '.')
    .addOption(trialOption("that of one trial's stages"))
    .option('--steps', 'with a line for each step')
    .option('-f, --follow', 'go on until the job ends')
    .addOption(linesOption())
    .action(logsCommand);

  program
    .command('dashboard')
    .description('show the runs and sweeps in a folder in a browser, whether finished or running')
    .argument('[folder]', 'the --out of a run, a sweep or a coordinator', '.')
    .option('--port <n>', 'on 127.0.0.1 (default: 7072, or else a free port)', count(65_535))
    .addOption(jsonOption())
    .action(dashboardCommand);

  for (const action of ['pause', 'resume', 'cancel'] as const) {
    const command = add(action, ACTIONS[action]).argument('<job>', TARGET);
    if (action === 'cancel') command.addOption(trialOption('only this trial of a sweep'));
    command.action(async (target, options) => {
      const { steer } = await import('../api/source.js');
      print(await steer(action, target, logged(options)), options, formatSteered);
    });
  }

  add('inspect', 'print a recipe that trains a model again, with its classes, data, hardware and scores')
    .argument('<target>', `a model file, or ${TARGET}`)
    .addOption(trialOption('this trial of a sweep, instead of the best'))
    .option('--member <n>', 'this model of an ensemble, instead of the first', count(1000))
    .action(async (target, options) => {
      const [{ inspect }, { formatInspection }] = await Promise.all([
        import('../api/inspect.js'),
        import('./inspection.js'),
      ]);
      print(await inspect(target, logged(options)), options, formatInspection);
    });

  add('fetch', "copy a run's model, or a sweep's results and best model")
    .argument('<job>', TARGET)
    .option('--out <dir>', 'where the files go', '.')
    .addOption(trialOption("this trial's model instead"))
    .option('--force', 'replace another model that is there')
    .action(async (target, options) => {
      print(await (await import('../api/source.js')).fetchResults(target, logged(options)), options, ({ files }) =>
        files.join('\n'),
      );
    });
}

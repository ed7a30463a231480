// `detect`, which prints as it goes.
import { addAbortSignal } from 'node:stream';
import { InvalidArgumentError, Option, type Command } from 'commander';
import type { RawFormat } from '../../shared/audio/stream.js';
import type { Detector, LoadOptions } from '../../shared/inference/load.js';
import type { DetectedEvent } from '../../shared/metrics/postprocess/events.js';
import type { Thresholds } from '../../shared/metrics/postprocess/settings.js';
import { count, deviceOption, jsonOption, stopSignal } from '../../shared/process/command-line.js';
import type { formatStrongTable } from '../../shared/tables/labels.js';
import { InputError } from '../../shared/util/errors.js';
import { printable } from '../../shared/util/text.js';
import type { FileResult, FilesOptions, Named } from '../api/detect.js';
import { formatDuration } from './format.js';
import { number, weightsOption } from './options.js';
import type { Panel } from './progress.js';

type Options = LoadOptions &
  FilesOptions &
  Omit<RawFormat, 'sampleRate'> & { rate?: number; threshold?: Thresholds; json?: boolean };

const STANDARD_INPUT = '-';
const FOR_FILES = ['scores', 'labels', 'pictures', 'raven', 'clips', 'resume'] as const;
const FOR_STREAMS = ['rate', 'channels', 'encoding'] as const;
/** Of a file's events, in one write. */
const EVENTS_AT_ONCE = 10_000;

/** Writes one table, or one JSON array, a piece at a time. It writes nothing unless some audio could be read. */
class Printer {
  private hasBegun = false;
  /** Of the file under way. */
  private printed = 0;
  private failedFirst: FileResult[] = [];

  constructor(
    private readonly json: boolean,
    private readonly formatTable: typeof formatStrongTable,
    private readonly panel: Panel,
  ) {}

  /** In JSON each has a line of its own, which begins with a comma unless it is its file's first. */
  events(file: Named, events: DetectedEvent[]): void {
    for (let first = 0; first < events.length; first += EVENTS_AT_ONCE) {
      const part = events.slice(first, first + EVENTS_AT_ONCE);
      if (this.printed === 0) this.begin(file);
      const lineOf = (event: DetectedEvent, at: number) =>
        `${this.printed + at > 0 ? ',' : ''}${JSON.stringify(event)}\n`;
      this.write(this.json ? part.map(lineOf).join('') : this.rowsOf(file, part));
      this.printed += part.length;
    }
  }

  result(result: FileResult): void {
    const { filename, path, events, ...rest } = result;
    if (events) {
      this.events(result, events.slice(this.printed));
      if (this.printed === 0) this.begin(result);
      if (this.json) this.write(`],${JSON.stringify(rest).slice(1)}\n`);
      else if (this.printed === 0) this.write(this.rowsOf({ filename, path }, []));
      this.printed = 0;
    } else if (!this.hasBegun) this.failedFirst.push(result);
    // It has no row in the table, since an empty one would say that nothing was heard.
    else if (this.json) this.write(`,${JSON.stringify(result)}\n`);
  }

  end(): void {
    if (this.json && this.hasBegun) this.write(']\n');
  }

  private begin({ filename, path }: Named): void {
    if (this.json) {
      const before = this.hasBegun
        ? ','
        : `[${this.failedFirst.map((failed) => `${JSON.stringify(failed)}\n,`).join('')}`;
      this.write(`${before}${JSON.stringify({ filename, path }).slice(0, -1)},"events":[\n`);
    } else if (!this.hasBegun) this.write(this.formatTable(new Map()));
    this.hasBegun = true;
  }

  private rowsOf({ filename }: Named, events: DetectedEvent[]): string {
    return this.formatTable(new Map([[filename, events]])).replace(/.*\n/, '');
  }

  private write(text: string): void {
    // A terminal may show both the progress and the results.
    this.panel.close();
    process.stdout.write(text);
  }
}

/** Prints what can be read, and then fails if anything could not. */
async function printFiles(detector: Detector, paths: string[], options: Options, printer: Printer, panel: Panel) {
  const { detectFiles } = await import('../api/detect.js');
  const errors: string[] = [];
  let inputs = 0;
  for await (const result of detectFiles(detector, paths, {
    ...options,
    onEvents: (file, events) => printer.events(file, events),
    onProgress: (file, files, seconds) => panel.showLine(`File ${file}/${files}  ${formatDuration(seconds)}`),
    log: (message) => panel.log(`Note: ${message}`),
  })) {
    inputs++;
    printer.result(result);
    if ('error' in result) errors.push(result.error);
    else for (const note of result.notes) panel.log(`Note: ${note}`);
  }
  printer.end();
  const heading = inputs > 1 ? [`${errors.length} of ${inputs} inputs failed:`] : [];
  if (errors.length > 0) throw new InputError(printable([...heading, ...new Set(errors)].join('\n')));
}

/** A signal to stop ends the audio, so the events of its last seconds are still printed. */
async function* standardInput(): AsyncGenerator<Buffer> {
  const stop = stopSignal();
  try {
    yield* addAbortSignal(stop, process.stdin);
  } catch (error) {
    if (!stop.aborted) throw error;
  }
}

async function printStream(detector: Detector, options: Options, printer: Printer, panel: Panel): Promise<void> {
  const file = { filename: STANDARD_INPUT, path: STANDARD_INPUT };
  const notes: string[] = [];
  let [seconds, hasEvents] = [0, false];
  panel.log(`Following standard input. An event is printed within ${detector.delaySeconds} s of audio after its end`);
  const events = detector.follow(standardInput(), {
    ...options,
    sampleRate: options.rate,
    onProgress: (heard) => (seconds = heard),
    log: (note) => notes.push(note) && panel.log(`Note: ${note}`),
  });
  try {
    for await (const event of events) {
      printer.events(file, [event]);
      hasEvents = true;
    }
    printer.result({ ...file, seconds, events: [], notes });
  } catch (error) {
    if (hasEvents) printer.result({ ...file, events: [], error: (error as Error).message });
    throw error;
  } finally {
    printer.end();
  }
}

function checkInputs(audio: string[], options: Options): void {
  const isLive = audio.includes(STANDARD_INPUT);
  if (isLive && audio.length > 1) throw new InputError('give either files or -, for standard input');
  if (isLive && process.stdin.isTTY) throw new InputError('- reads audio from standard input, so pipe some into it');
  const unfit = (isLive ? FOR_FILES : FOR_STREAMS).find((name) => options[name] !== undefined);
  if (unfit) throw new InputError(`--${unfit} is for ${isLive ? 'files, not for a stream' : 'a stream, given as -'}`);
}

/** The first path is a model, and so is each `.safetensors` file after it. */
async function detectCommand(paths: string[], options: Options): Promise<void> {
  const firstAudio = paths.findIndex((path, index) => index > 0 && !path.endsWith('.safetensors'));
  if (firstAudio < 0) throw new InputError('give at least one audio file or folder after the model');
  const audio = paths.slice(firstAudio);
  checkInputs(audio, options);
  const { loadModel } = await import('../../shared/inference/load.js');
  const { device, weights, threshold } = options;
  const detector = await loadModel(paths.slice(0, firstAudio), { device, weights, ...threshold });
  try {
    // Only now, as the executor takes longest to start.
    const [labels, { withPanel }, { collectSeldom }] = await Promise.all([
      import('../../shared/tables/labels.js'),
      import('./progress.js'),
      import('../../shared/process/memory.js'),
    ]);
    collectSeldom();
    await withPanel((panel) => {
      const printer = new Printer(Boolean(options.json), labels.formatStrongTable, panel);
      if (audio[0] === STANDARD_INPUT) return printStream(detector, options, printer, panel);
      return printFiles(detector, audio, options, printer, panel);
    });
  } finally {
    detector.close();
  }
}

/** `0.7` or `CLASS=0.7`. A class's name may hold an equals sign itself. */
function addThreshold(text: string, earlier: Thresholds = {}): Thresholds {
  const at = text.lastIndexOf('=');
  const value = number(0, 1)(text.slice(at + 1));
  if (at === 0) throw new InvalidArgumentError('Give a number, or CLASS=NUMBER.');
  if (at < 0) return { ...earlier, threshold: value };
  return { ...earlier, thresholds: { ...earlier.thresholds, [text.slice(0, at)]: value } };
}

export function addDetecting(program: Command): void {
  program
    .command('detect')
    .description('find the events in recordings of any length or in a live stream, and print them as a DESED table')
    .usage('[options] <model...> <audio...>')
    .argument(
      '<paths...>',
      'a model, or several as an ensemble, and then audio files or folders, or - for standard input',
    )
    .option(
      '--threshold <[class=]value>',
      "instead of the model's own, for all classes or for one; may be repeated",
      addThreshold,
    )
    .option('--raven <dir>', "also write each file's events here, as a Raven table to review")
    .option('--clips <dir>', 'also cut each event out as a WAV file, into a folder for its class')
    .option('--labels <dir>', "also write each file's events here, as Audacity labels")
    .option('--scores <dir>', "also write each file's frame scores here, as sed_scores_eval reads them")
    .option('--pictures <dir>', "also draw each file's spectrogram and events here, as SVG")
    .option('--resume <file>', 'keep the progress in this file, and go on from it if it exists')
    .option('--rate <hz>', 'the sample rate of a stream that has no WAV header', count(2_000_000))
    .option('--channels <number>', 'its channels (default: 1)', count(1024))
    .addOption(
      new Option('--encoding <name>', 'its samples (default: s16le)').choices([
        'u8',
        's16le',
        's24le',
        's32le',
        'f32le',
        'f64le',
      ]),
    )
    .addOption(weightsOption())
    .addOption(deviceOption())
    .addOption(jsonOption())
    .action(detectCommand);
}

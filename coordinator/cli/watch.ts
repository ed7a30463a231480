import { InputError } from '../../shared/errors.js';
import { printable } from '../../shared/text.js';
import type { NatsAccess } from '../events/nats.js';
import { isEnding, type RunEvent } from '../events/types.js';
import { watchNats, watchWork } from '../events/watch.js';
import { streamsOf, withSource } from '../source.js';
import { describe } from './describe.js';
import { Display } from './display.js';
import { formatResult } from './run-report.js';
import type { TargetOptions } from './steer.js';
import { SweepDisplay } from './sweep-display.js';

interface Printing {
  json?: boolean;
  lines?: boolean;
}

export interface WatchOptions extends Partial<NatsAccess>, TargetOptions, Printing {
  run?: string;
}

async function display(events: AsyncIterable<RunEvent>, several: boolean): Promise<void> {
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

export async function watchCommand(target: string | undefined, options: WatchOptions): Promise<void> {
  const { nats, run, json, lines, coordinator } = options;
  const direct = target === undefined && nats !== undefined;
  if (!direct && target === undefined && coordinator === undefined) {
    throw new InputError('give the folder of a run or a sweep, or --nats');
  }
  const several = direct && run === undefined;
  if (json && several) throw new InputError('--json needs a folder or --run, as all runs never end; use --lines');
  const events = direct ? watchNats({ ...options, nats }, run) : watchWork(target ?? run ?? '.', options);
  return json || lines ? printJson(events, options) : display(events, several);
}

export const logsCommand = (
  target: string,
  options: TargetOptions & Printing & { follow?: boolean; steps?: boolean },
): Promise<void> =>
  withSource(target, options, async ({ source, name }) => {
    async function* events(): AsyncGenerator<RunEvent> {
      for (const run of await streamsOf(source, { name, trial: options.trial })) {
        for await (const event of source.follow({ run, after: 0 }, Boolean(options.follow))) {
          if (options.steps || !isProgress(event)) yield event;
        }
      }
    }
    if (options.json || options.lines) return printJson(events(), options);
    for await (const event of events()) {
      const stage = event.stage && event.type !== 'stage' ? `${event.stage}  ` : '';
      console.log(printable(`${event.time}  ${stage}${describe(event)}`));
    }
  });

import { InputError } from '../../shared/errors.js';
import { isEnding, type Ending, type RunEvent } from '../events/types.js';
import { watchFolder, watchNats } from '../events/watch.js';
import { Display } from './display.js';
import { formatResult } from './run-report.js';

export interface WatchOptions {
  nats?: string;
  run?: string;
  json?: boolean;
  lines?: boolean;
}

function describe(ending: Ending): string {
  if (ending.state === 'finished') return formatResult(ending.result);
  return ending.state === 'failed' ? `Failed: ${ending.error}` : 'Stopped';
}

async function display(events: AsyncIterable<RunEvent>, severalRuns: boolean): Promise<void> {
  const displays = new Map<string, Display>();
  for await (const event of events) {
    const display = displays.get(event.run) ?? new Display(process.stdout, severalRuns ? `${event.run}  ` : '');
    displays.set(event.run, display);
    display.show(event);
    if (isEnding(event)) display.log(describe(event));
  }
}

export async function watchCommand(
  folder: string | undefined,
  { nats, run, json, lines }: WatchOptions,
): Promise<void> {
  if (folder === undefined && nats === undefined) throw new InputError("give a run's folder, or --nats");
  const severalRuns = folder === undefined && run === undefined;
  if (json && severalRuns) throw new InputError('--json needs a folder or --run, as all runs never end; use --lines');
  const events = folder === undefined ? watchNats(nats!, run) : watchFolder(folder);
  if (!json && !lines) return display(events, severalRuns);
  let count = 0;
  for await (const event of events) console.log(`${lines ? '' : count++ === 0 ? '[' : ','}${JSON.stringify(event)}`);
  if (!lines) console.log(count === 0 ? '[]' : ']');
}

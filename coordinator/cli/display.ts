// Shows a run's events on standard error: a live panel on a terminal, and occasional lines anywhere else.
import { clearScreenDown, cursorTo, moveCursor } from 'node:readline';
import { MAIN_STAGE } from '../../shared/recipe/stages.js';
import type { Losses, RunEvent } from '../events/types.js';

const [REDRAW_MILLISECONDS, PLAIN_LINE_MILLISECONDS] = [100, 10_000];
/** The pace is the median of this many steps, so that a compilation does not distort it. */
const PACE_STEPS = 21;
const BAR_WIDTH = 24;
const WAITING = 'Waiting for a worker';

export interface Screen extends NodeJS.WritableStream {
  isTTY?: boolean;
  columns?: number;
}

export function formatDuration(seconds: number): string {
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${minutes > 0 ? `${minutes} min ` : ''}${Math.floor(seconds % 60)} s`;
}

const bar = (share: number): string => '█'.repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');

const formatValues = (values: Losses): string =>
  Object.entries(values)
    .map(([name, value]) => `${name} ${value.toFixed(4)}`)
    .join('  ');

/** Names and messages come from other machines, and must not drive the terminal. */
export const printable = (text: string): string => text.replace(/[^\P{Cc}\n]/gu, '?');

export class Display {
  private plan = { steps: 1, stepsPerEpoch: 1, clipsPerStep: 0 };
  private readonly workers = new Set<string>();
  private readonly recentSeconds: number[] = [];
  private objective = '';
  private panel: string[] = [];
  private drawnLines = 0;
  private lastDrawn = -Infinity;

  constructor(
    private readonly screen: Screen = process.stderr,
    private readonly prefix = '',
  ) {}

  /** A line that stays, above the panel. */
  log = (message: string): void => {
    this.erase();
    this.screen.write(`${this.prefix}${printable(message)}\n`);
    if (this.live) this.draw();
  };

  showFeatures = (done: number, total: number): void =>
    this.update([`Features ${bar(done / total)} ${done}/${total} clips`], done === total);

  /** For work that is often over at once, and then needs no word. */
  showLine(line: string): void {
    if (process.uptime() > 2) this.update([line], false);
  }

  show(event: RunEvent): void {
    switch (event.type) {
      case 'run':
        return this.showRun(event);
      case 'step':
        return this.showStep(event);
      case 'metric':
        this.objective = `  tuning objective ${event.values.objective?.toFixed(4)}`;
        return;
      case 'epoch':
        return this.log(`Epoch ${event.epoch}  ${formatValues(event.losses)}${this.objective}`);
      case 'worker':
        if (event.state === 'joined') this.workers.add(event.name);
        if (event.state === 'joined' && this.panel[0] === WAITING) this.panel = ['Compiling'];
        if (event.state === 'left') this.workers.delete(event.name);
        return this.log(`${event.name} (${event.hardware}) ${event.state}${event.reason ? `: ${event.reason}` : ''}`);
    }
  }

  close(): void {
    this.erase();
    this.panel = [];
  }

  private get live(): boolean {
    return Boolean(this.screen.isTTY) && !this.prefix;
  }

  private showRun(event: RunEvent & { type: 'run' }): void {
    if (event.state === 'preparing') return this.showFeatures(event.done, event.total);
    this.close();
    if (event.state !== 'training') return;
    this.plan = event;
    this.lastDrawn = -Infinity;
    this.recentSeconds.length = 0;
    if (event.stage !== MAIN_STAGE) this.log(`Stage ${event.stage}`);
    event.notes.forEach((note) => this.log(`Note: ${note}`));
    const start = event.step > 0 ? `Resuming at step ${event.step} of` : 'Training for';
    this.log(`${start} ${event.steps} steps, ${event.stepsPerEpoch} to an epoch`);
    this.panel = [this.workers.size > 0 ? 'Compiling' : WAITING];
    if (this.live) this.draw();
  }

  private showStep({ step, losses, seconds }: RunEvent & { type: 'step' }): void {
    const { steps, stepsPerEpoch, clipsPerStep } = this.plan;
    if (this.recentSeconds.push(seconds) > PACE_STEPS) this.recentSeconds.shift();
    const pace = this.recentSeconds.toSorted((a, b) => a - b)[(this.recentSeconds.length - 1) >> 1];
    const epoch = `epoch ${Math.ceil(step / stepsPerEpoch)}/${Math.ceil(steps / stepsPerEpoch)}`;
    const workers = `${this.workers.size} worker${this.workers.size === 1 ? '' : 's'}`;
    const speed = `${(clipsPerStep / pace).toFixed(1)} clips/s  ${formatDuration((steps - step) * pace)} left`;
    this.update(
      [`${bar(step / steps)} step ${step}/${steps}  ${epoch}`, `${speed}  ${workers}`, formatValues(losses)],
      step === steps,
    );
  }

  private update(panel: string[], last: boolean): void {
    this.panel = panel;
    const interval = this.live ? REDRAW_MILLISECONDS : PLAIN_LINE_MILLISECONDS;
    if (!last && performance.now() - this.lastDrawn < interval) return;
    this.lastDrawn = performance.now();
    if (!this.live) return this.log(panel.join('  '));
    this.erase();
    this.draw();
  }

  private draw(): void {
    // A line that wrapped would upset the count that `erase` goes by.
    for (const line of this.panel) this.screen.write(`${line.slice(0, (this.screen.columns || 80) - 1)}\n`);
    this.drawnLines = this.panel.length;
  }

  private erase(): void {
    if (this.drawnLines === 0) return;
    moveCursor(this.screen, 0, -this.drawnLines);
    // An echoed ^C has moved it along.
    cursorTo(this.screen, 0);
    clearScreenDown(this.screen);
    this.drawnLines = 0;
  }
}

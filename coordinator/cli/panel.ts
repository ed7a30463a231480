// Progress on standard error: a live panel on a terminal, and occasional lines anywhere else.
import { clearScreenDown, cursorTo, moveCursor } from 'node:readline';
import { printable } from '../../shared/text.js';
import { bar } from './format.js';

const [REDRAW_MILLISECONDS, PLAIN_LINE_MILLISECONDS] = [100, 10_000];

export interface Screen extends NodeJS.WritableStream {
  isTTY?: boolean;
  columns?: number;
}

export class Panel {
  protected lines: string[] = [];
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

  close(): void {
    this.erase();
    this.lines = [];
  }

  /** `last` shows it however soon after the one before. */
  update(lines: string[], last: boolean): void {
    this.lines = lines;
    const interval = this.live ? REDRAW_MILLISECONDS : PLAIN_LINE_MILLISECONDS;
    if (!last && performance.now() - this.lastDrawn < interval) return;
    this.lastDrawn = performance.now();
    if (!this.live) return this.log(lines.join('  '));
    this.erase();
    this.draw();
  }

  /** For a terminal alone, until the next update, which shows at once. */
  protected hold(lines: string[]): void {
    [this.lines, this.lastDrawn] = [lines, -Infinity];
    this.erase();
    if (this.live) this.draw();
  }

  private get live(): boolean {
    return Boolean(this.screen.isTTY) && !this.prefix;
  }

  private draw(): void {
    // A line that wrapped would upset the count that `erase` goes by.
    for (const line of this.lines) this.screen.write(`${printable(line).slice(0, (this.screen.columns || 80) - 1)}\n`);
    this.drawnLines = this.lines.length;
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

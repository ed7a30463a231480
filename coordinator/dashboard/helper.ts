import { InputError } from '../../shared/errors.js';
import type { Method } from '../../shared/process/serve.js';
import { Subprocess } from '../../shared/process/subprocess.js';

const IDLE_MILLISECONDS = 120_000;

/** A process that does the dashboard's work, so that the coordinator's thread never does. It lives while it is used. */
export class Helper<Service extends Record<string, Method>> {
  private process?: Subprocess<Service>;
  private calls = 0;
  private closed = false;
  private readonly idle = setTimeout(() => this.calls === 0 && this.end(), IDLE_MILLISECONDS).unref();

  constructor(private readonly entry: URL) {}

  async call<Name extends keyof Service & string>(
    method: Name,
    argument: Parameters<Service[Name]>[0],
  ): Promise<Awaited<ReturnType<Service[Name]>>> {
    if (this.closed) throw new Error('the dashboard is closing');
    const process = (this.process ??= new Subprocess<Service>(this.entry, {}));
    this.calls++;
    try {
      return await process.call(method, argument);
    } catch (error) {
      // Anything but a refusal may have left it in a bad way, or ended it.
      if (!(error instanceof InputError) && this.process === process) this.end();
      throw error;
    } finally {
      this.calls--;
      this.idle.refresh();
    }
  }

  close(): void {
    this.closed = true;
    this.end();
  }

  private end(): void {
    this.process?.close();
    this.process = undefined;
  }
}

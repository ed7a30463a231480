import { InputError, messageOf } from '../errors.js';
import { ParcelFile, REPLY_PARCELS, REQUEST_PARCELS } from './parcels.js';

export interface Request {
  id: number;
  method: string;
  argument: unknown;
  /** The parent has had every earlier reply. */
  caughtUp: boolean;
}

/** Aborts the signal of the call with this id. */
export interface Interruption {
  interrupt: number;
}

export type Reply = { id: number } & ({ progress: unknown } | { value: unknown } | { error: string; input: boolean });

export type Method = (argument: never, report: (progress: unknown) => void, signal: AbortSignal) => unknown;

/** Answers a parent's `Subprocess`, one call at a time, and ends when the parent does, however it ends. */
export function serve(methods: Record<string, Method>): void {
  const reply = (message: Reply): void => void process.send!(message);
  const [requests, replies] = [new ParcelFile(REQUEST_PARCELS), new ParcelFile(REPLY_PARCELS)];
  const open = new Map<number, AbortController>();
  let queue = Promise.resolve();
  // Native threads may be in mid-call, and there is nothing to save.
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
  process.on('message', (message: Request | Interruption) => {
    if ('interrupt' in message) return open.get(message.interrupt)?.abort();
    const { id, method, argument, caughtUp } = message;
    const { signal } = open.set(id, new AbortController()).get(id)!;
    queue = queue.then(async () => {
      try {
        if (caughtUp) replies.rewind();
        const report = (progress: unknown): void => reply({ id, progress });
        const value = await methods[method](requests.unpack(argument) as never, report, signal);
        reply({ id, value: replies.pack(value) });
      } catch (error) {
        reply({ id, error: messageOf(error), input: error instanceof InputError });
      }
      open.delete(id);
    });
  });
}

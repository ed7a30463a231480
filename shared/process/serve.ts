import { InputError, messageOf } from '../errors.js';

export interface Request {
  id: number;
  method: string;
  argument: unknown;
}

export type Reply = { id: number } & ({ progress: unknown } | { value: unknown } | { error: string; input: boolean });

export type Method = (argument: never, report: (progress: unknown) => void) => unknown;

/** Answers a parent's `Subprocess`, one call at a time, and ends when the parent does, however it ends. */
export function serve(methods: Record<string, Method>): void {
  const reply = (message: Reply): void => void process.send!(message);
  let queue = Promise.resolve();
  // Native threads may be in mid-call, and there is nothing to save.
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
  process.on('message', ({ id, method, argument }: Request) => {
    queue = queue.then(async () => {
      try {
        reply({ id, value: await methods[method](argument as never, (progress) => reply({ id, progress })) });
      } catch (error) {
        reply({ id, error: messageOf(error), input: error instanceof InputError });
      }
    });
  });
}

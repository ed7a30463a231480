import { fork, type ChildProcess } from 'node:child_process';
import { closeSync } from 'node:fs';
import koffi from 'koffi';
import { ExplainedError, InputError } from '../errors.js';
import { ParcelFile } from './parcels.js';
import type { Interruption, Method, Reply, Request } from './serve.js';

const createMemoryFile = koffi.load('libc.so.6').func('int memfd_create(const char *name, uint32_t flags)');
const CLOSE_ON_EXEC = 1;

interface Call {
  resolve(value: never): void;
  reject(error: Error): void;
  onProgress?(progress: never): void;
}

type ProgressOf<Call extends Method> = Parameters<NonNullable<Parameters<Call>[1]>>[0];

/**
 * A child process that answers calls. The engine lives in one: its calls block, its settings are read at process
 * start, and its crash must not take the caller along.
 */
export class Subprocess<Service extends Record<string, Method>> {
  /** A call has failed, or the process has ended, so what it holds cannot be trusted. */
  troubled = false;
  private readonly child: ChildProcess;
  private readonly calls = new Map<number, Call>();
  private readonly requests = new ParcelFile(createMemoryFile('requests', CLOSE_ON_EXEC));
  private readonly replies = new ParcelFile(createMemoryFile('replies', CLOSE_ON_EXEC));
  private nextId = 0;
  private failure?: Error;

  constructor(entry: URL, environment: NodeJS.ProcessEnv) {
    // Detached, so that Ctrl-C reaches the parent alone.
    this.child = fork(entry, {
      env: { ...process.env, ...environment },
      execArgv: [],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'pipe', 'ipc', this.requests.descriptor, this.replies.descriptor],
      detached: true,
    });
    let output = '';
    this.child.stderr!.on('data', (text) => (output = (output + text).slice(-2000)));
    this.child.on('message', (reply: Reply) => this.receive(reply));
    this.child.on('error', (error) => this.fail(error));
    this.child.on('close', (code, signal) => {
      [this.requests, this.replies].forEach(({ descriptor }) => closeSync(descriptor));
      const cause = signal === 'SIGKILL' ? 'was killed, perhaps for lack of memory' : `crashed (${signal ?? code})`;
      this.fail(
        new ExplainedError(`the engine's process ${cause}${signal === 'SIGKILL' ? '' : `:\n${output.trim()}`}`),
      );
    });
  }

  /** `signal` asks the method to finish early. It still replies. */
  call<Name extends keyof Service & string>(
    method: Name,
    argument: Parameters<Service[Name]>[0],
    onProgress?: (progress: ProgressOf<Service[Name]>) => void,
    signal?: AbortSignal,
  ): Promise<Awaited<ReturnType<Service[Name]>>> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      const caughtUp = this.calls.size === 0;
      if (caughtUp) this.requests.rewind();
      const id = this.nextId++;
      const request: Request = { id, method, argument: this.requests.pack(argument), caughtUp };
      this.calls.set(id, { resolve, reject, onProgress });
      // A send fails only when the child is gone, which 'close' reports with the cause.
      this.child.send(request, () => {});
      signal?.addEventListener('abort', () => this.child.send({ interrupt: id } satisfies Interruption, () => {}));
    });
  }

  close(): void {
    this.fail(new ExplainedError("the engine's process was stopped"));
    this.child.kill('SIGKILL');
  }

  private receive(reply: Reply): void {
    const call = this.calls.get(reply.id);
    if ('progress' in reply) return call?.onProgress?.(reply.progress as never);
    this.calls.delete(reply.id);
    this.troubled ||= 'error' in reply;
    if ('error' in reply) call?.reject(new (reply.input ? InputError : ExplainedError)(reply.error));
    else call?.resolve(this.replies.unpack(reply.value) as never);
  }

  private fail(error: Error): void {
    this.failure ??= error;
    this.troubled = true;
    for (const call of this.calls.values()) call.reject(this.failure);
    this.calls.clear();
  }
}

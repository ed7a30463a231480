import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import type { Device } from '../../shared/engine/devices.js';
import { ExplainedError } from '../../shared/errors.js';
import { packagePath } from '../../shared/paths.js';
import type { Endpoint } from '../../shared/rpc/endpoint.js';

/** Worker processes on this machine. One that is killed is replaced; all end when this process does. */
export class LocalWorkers {
  private readonly children = new Set<ChildProcess>();
  private stopping = false;

  /** `onFailure` hears of a worker that gave up by itself, as its replacement would. */
  constructor(
    private readonly endpoint: Endpoint,
    private readonly onFailure: (error: Error) => void,
  ) {}

  start(name: string, device: Device, threads: number): void {
    const { address, token } = this.endpoint;
    const options = ['--device', device.kind, '--threads', String(threads), '--log-format', 'text'];
    const child = fork(
      packagePath('dist/scripts/cli.js'),
      ['worker', '--coordinator', address, '--name', name, ...options],
      {
        env: { ...process.env, SEDFLEET_TOKEN: token, CUDA_VISIBLE_DEVICES: device.id },
        execArgv: [],
        stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
        detached: true,
      },
    );
    this.children.add(child);
    let output = '';
    child.stderr!.on('data', (text) => (output = (output + text).slice(-2000)));
    child.on('close', (code) => {
      this.children.delete(child);
      if (this.stopping) return;
      if (code) this.onFailure(new ExplainedError(`${name} gave up: ${output.trim()}`));
      else this.start(name, device, threads);
    });
  }

  async stop(): Promise<void> {
    this.stopping = true;
    await Promise.all([...this.children].map((child) => (child.kill('SIGKILL') ? once(child, 'close') : undefined)));
  }
}

// The two ends of a timed transfer, through the coordinator's own server and fleet: `serve` prints MB a second.
import { once } from 'node:events';
import { connect, createServer as createEchoServer } from 'node:net';
import { certificateIn, selfSignedPem } from '../coordinator/credentials.js';
import { Fleet } from '../coordinator/fleet/fleet.js';
import { fleetHandlers } from '../coordinator/fleet/service.js';
import type { Origin } from '../coordinator/fleet/work.js';
import { createServer, listen } from '../coordinator/server.js';
import { bytesOf } from '../shared/bytes.js';
import { prepareForTensors } from '../shared/process/memory.js';
import { release } from '../shared/release.js';
import { authorised, dial, unary } from '../shared/rpc/client.js';
import { services } from '../shared/rpc/contract.js';
import { median } from '../shared/median.js';

/** The baseline's gradient. */
const FLOATS = 1_112_420;
const [ROUNDS, ECHO_PORT, TOKEN] = [100, 7071, 'a-token-for-timing'];

async function timesOf(action: () => Promise<unknown>): Promise<number> {
  const times: number[] = [];
  while (times.length < ROUNDS) {
    const started = performance.now();
    await action();
    times.push(performance.now() - started);
  }
  return median(times);
}

async function serve(host: string): Promise<void> {
  const pem = await selfSignedPem();
  const [fleet, server, certificate] = [
    new Fleet(),
    createServer({ client: [], worker: [TOKEN] }),
    certificateIn(pem, pem),
  ];
  server.addService(services.Fleet.service, fleetHandlers(fleet));
  const echo = createEchoServer({ noDelay: true }).listen(ECHO_PORT, host);
  console.log(await listen(server, `${host}:0`, certificate), certificate.pin);
  const [socket] = await once(echo, 'connection');
  const roundTrip = await timesOf(() => (socket.write('.'), once(socket, 'data')));
  const origin = { job: { device: 'cpu', recipe: { shards: 1 } }, owner: '', stage: '', features: '' } as Origin;
  const weights = new Float32Array(FLOATS).map(Math.random);
  const task = (down: number, up: number) => () => {
    const assignment = {
      task: { shard: { step: up } },
      vectors: { weights: weights.subarray(0, down) },
      expectedSeconds: 1,
      sizes: { up },
      step: 1,
    };
    return fleet.run(
      { label: 'a transfer', kind: 'shard', origin, assignment: () => assignment },
      new AbortController().signal,
    );
  };
  const rate = async (down: number, up: number): Promise<number> =>
    (4 * FLOATS) / 1000 / (await timesOf(task(down, up)));
  console.log(JSON.stringify({ roundTrip, down: await rate(FLOATS, 1), up: await rate(1, FLOATS) }));
}

async function work(address: string, pin: string): Promise<void> {
  const socket = connect({ port: ECHO_PORT, host: address.split(':')[0], noDelay: true }).on('error', () => {});
  socket.pipe(socket);
  const endpoint = { address, pin, token: TOKEN };
  const client = await dial(services.Fleet, endpoint);
  const gradient = new Float32Array(FLOATS).map(Math.random);
  const hello = { release: release(), device: 'cpu', threads: 1, slots: 1 };
  for await (const { task } of client.join(hello, authorised(endpoint))) {
    const result = {
      task: task.id,
      programs: [task.program],
      vectors: { up: bytesOf(gradient.subarray(0, task.shard.step)) },
    };
    void unary((done) => client.reportResult(result, authorised(endpoint), done)).catch(() => {});
  }
}

prepareForTensors();
const [role, address, pin] = process.argv.slice(2);
await (role === 'serve' ? serve(address) : work(address, pin).catch(() => {}));
process.exit();

// Two network namespaces, joined by a line that delays every IP packet. Not every kernel has netem, so a process
// carries the packets between two TUN devices. It needs root.
import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { constants, openSync, writeSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import koffi from 'koffi';

export interface Side {
  namespace: string;
  address: string;
}

const MTU = 65_000;
const [TUNSETIFF, IFF_TUN_NO_PI, POLLIN] = [0x400454ca, 0x1001, 1];

const ip = (...args: string[]): Buffer => execFileSync('ip', args);

function carry(names: string[], delayMilliseconds: number): never {
  const libc = koffi.load('libc.so.6');
  const ioctl = libc.func('int ioctl(int fd, unsigned long request, void *argument)');
  const ppoll = libc.func('int ppoll(void *fds, unsigned long count, void *timeout, void *mask)');
  const read = libc.func('long read(int fd, void *buffer, size_t count)');
  const devices = names.map((name) => {
    const device = openSync('/dev/net/tun', constants.O_RDWR | constants.O_NONBLOCK);
    const request = Buffer.alloc(40).fill(name, 0, name.length);
    request.writeUInt16LE(IFF_TUN_NO_PI, 16);
    if (ioctl(device, TUNSETIFF, request) < 0) throw new Error(`cannot make the TUN device ${name}`);
    return device;
  });
  process.send!('ready');
  const inFlight: { due: number; to: number; buffer: Buffer; length: number }[] = [];
  const spare: Buffer[] = [];
  const polled = Int32Array.from(devices.flatMap((device) => [device, POLLIN]));
  for (const parent = process.ppid; process.ppid === parent;) {
    const wait = Math.max(0, (inFlight[0]?.due ?? performance.now() + 100) - performance.now());
    ppoll(polled, devices.length, BigInt64Array.of(0n, BigInt(Math.round(wait * 1e6))), null);
    devices.forEach((device, side) => {
      for (;;) {
        const buffer = spare.pop() ?? Buffer.alloc(MTU);
        const length = Number(read(device, buffer, MTU));
        if (length <= 0) return spare.push(buffer);
        inFlight.push({ due: performance.now() + delayMilliseconds, to: devices[1 - side], buffer, length });
      }
    });
    while (inFlight[0]?.due <= performance.now()) {
      const { to, buffer, length } = inFlight.shift()!;
      // A device that is not up yet refuses the packet, as a cable that is not plugged in would.
      try {
        writeSync(to, buffer, 0, length);
      } catch {
        continue;
      }
      spare.push(buffer);
    }
  }
  process.exit();
}

export async function withDelayLine<Result>(
  roundTripMilliseconds: number,
  use: (sides: Side[]) => Promise<Result>,
): Promise<Result> {
  const sides = [1, 2].map((end) => ({ namespace: `sed${process.pid}-${end}`, address: `192.0.2.${end}` }));
  const line = fork(fileURLToPath(import.meta.url), [
    String(roundTripMilliseconds / 2),
    ...sides.map(({ namespace }) => namespace),
  ]);
  await once(line, 'message');
  try {
    for (const { namespace, address } of sides) {
      ip('netns', 'add', namespace);
      ip('link', 'set', namespace, 'netns', namespace);
      ip('-n', namespace, 'address', 'add', `${address}/24`, 'dev', namespace);
      ip('-n', namespace, 'link', 'set', namespace, 'mtu', String(MTU), 'up');
      ip('-n', namespace, 'link', 'set', 'lo', 'up');
    }
    return await use(sides);
  } finally {
    line.kill();
    for (const { namespace } of sides) ip('netns', 'delete', namespace);
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) carry(process.argv.slice(3), Number(process.argv[2]));

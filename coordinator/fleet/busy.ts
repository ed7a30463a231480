// How much of its time each device has had a task. Times are in milliseconds, on any clock that never goes back.
import type { WorkerInfo } from './workers.js';

/** Each span is kept as this many periods, so a device takes 3 KB however long it stays. */
export const PERIODS = 60;
export const SPAN_SECONDS = [300, 3600, 86_400];
/** Of the devices that have left, only the latest are kept. */
export const MOST_DEPARTED = 256;

/** The latest periods of one length, in a ring. */
class Periods {
  private readonly present = new Float64Array(PERIODS);
  private readonly busy = new Float64Array(PERIODS);
  private newest = -Infinity;

  constructor(private readonly length: number) {}

  add(from: number, to: number, isPresent: boolean, isBusy: boolean): void {
    const { length } = this;
    const last = Math.floor(to / length);
    for (let period = Math.max(Math.floor(from / length), last - PERIODS + 1); period <= last; period++) {
      const place = period % PERIODS;
      if (period > this.newest) this.present[place] = this.busy[place] = 0;
      const time = Math.max(0, Math.min(to, (period + 1) * length) - Math.max(from, period * length));
      if (isPresent) this.present[place] += time;
      if (isBusy) this.busy[place] += time;
    }
    this.newest = last;
  }

  /** Oldest first, and in seconds. */
  read(): Pick<DeviceTimes, 'present' | 'busy'> {
    const inOrder = (times: Float64Array): number[] =>
      Array.from(times, (_, index) => Math.round(times[(this.newest + 1 + index) % PERIODS]) / 1000);
    return { present: inOrder(this.present), busy: inOrder(this.busy) };
  }
}

export interface DeviceTimes {
  name: string;
  hardware: string;
  left: boolean;
  /** For each period, its seconds in the fleet, and those of them in which it had a task. */
  present: number[];
  busy: number[];
}

export interface BusyReport {
  periodSeconds: number;
  /** How much of the last period has passed. */
  lastSeconds: number;
  devices: DeviceTimes[];
}

interface Device {
  info: WorkerInfo;
  state: 'idle' | 'busy' | 'left';
  /** Its time until then has been added. */
  since: number;
  spans: Periods[];
}

const periodOf = (spanSeconds: number): number => (1000 * spanSeconds) / PERIODS;

function settle(device: Device, now: number, state = device.state): void {
  for (const span of device.spans) span.add(device.since, now, device.state !== 'left', device.state === 'busy');
  Object.assign(device, { since: now, state });
}

/** It works only when a device changes between busy and idle, and when it is read. */
export class BusyTimes {
  private readonly present = new Map<object, Device>();
  private readonly departed: Device[] = [];

  /** One that comes back under its name goes on with its history. */
  join(worker: { info: WorkerInfo }, now: number): void {
    const { info } = worker;
    const at = this.departed.findIndex((old) => old.info.name === info.name && old.info.hardware === info.hardware);
    const device: Device =
      at >= 0
        ? this.departed.splice(at, 1)[0]
        : { info, state: 'left', since: now, spans: SPAN_SECONDS.map((span) => new Periods(periodOf(span))) };
    settle(device, now, 'idle');
    this.present.set(worker, device);
  }

  mark(worker: object, isBusy: boolean, now: number): void {
    const [device, state] = [this.present.get(worker), isBusy ? 'busy' : 'idle'] as const;
    if (device && device.state !== state) settle(device, now, state);
  }

  leave(worker: object, now: number): void {
    const device = this.present.get(worker)!;
    settle(device, now, 'left');
    this.present.delete(worker);
    if (this.departed.push(device) > MOST_DEPARTED) this.departed.shift();
  }

  /** Over the shortest span that has these seconds, or else the longest. */
  report(seconds: number, now: number): BusyReport {
    const span = SPAN_SECONDS.find((own) => own >= seconds) ?? SPAN_SECONDS.at(-1)!;
    const devices = [...this.present.values(), ...this.departed].map((device) => {
      settle(device, now);
      const { name, hardware } = device.info;
      return { name, hardware, left: device.state === 'left', ...device.spans[SPAN_SECONDS.indexOf(span)].read() };
    });
    return {
      periodSeconds: periodOf(span) / 1000,
      lastSeconds: (now % periodOf(span)) / 1000,
      devices: devices.filter(({ left, present }) => !left || present.some(Boolean)),
    };
  }
}

// Each device's busy share over time, as a row of bars.
import type { VNode } from 'preact';
import type { BusyView, DeviceTimes } from '../api.js';
import { setRoute } from './address.js';
import { clock, compare, counted, duration } from './format.js';
import { Card, Choice } from './parts.js';

/** Seconds by the name that the address has. */
export const SPANS = new Map([
  ['5 min', 300],
  ['1 h', 3600],
  ['24 h', 86_400],
]);

type Times = Pick<DeviceTimes, 'present' | 'busy'>;

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

const shareOf = (busy: number, present: number): string => (present ? `${Math.round((100 * busy) / present)}%` : '–');

function together(devices: Times[]): Times {
  const added = (name: keyof Times): number[] =>
    devices[0][name].map((_, period) => sum(devices.map((device) => device[name][period])));
  return { present: added('present'), busy: added('busy') };
}

/** One path for all the periods, as a fleet may have hundreds of rows. */
const bars = (heights: number[]): string =>
  heights.map((height, at) => (height > 0 ? `M${at + 0.08} 1h.84v${-height.toFixed(3)}h-.84z` : '')).join('');

interface RowProps extends Times {
  name: string;
  note: string;
  /** When a period began. */
  startOf(period: number): number;
}

function Row({ name, note, present, busy, startOf }: RowProps): VNode {
  function explain({ currentTarget, clientX }: PointerEvent): void {
    const strip = currentTarget as HTMLElement;
    const { left, width } = strip.getBoundingClientRect();
    const at = Math.max(0, Math.min(present.length - 1, Math.floor((present.length * (clientX - left)) / width)));
    const share = present[at] ? `${shareOf(busy[at], present[at])} busy` : 'not in the fleet';
    strip.title = `From ${clock(startOf(at))}: ${share}`;
  }
  return (
    <div role="row">
      <span role="rowheader">
        {name} <small>{note}</small>
      </span>
      <span role="cell" onPointerMove={explain}>
        <svg viewBox={`0 0 ${present.length} 1`} preserveAspectRatio="none" aria-hidden="true">
          <path class="present" d={bars(present.map(Math.sign))} />
          <path class="tasks" d={bars(busy.map((seconds, at) => seconds / present[at]))} />
        </svg>
      </span>
      <b role="cell">{shareOf(sum(busy), sum(present))}</b>
    </div>
  );
}

export function BusyCard({ times, span }: { times: BusyView; span: string }): VNode | null {
  const { periodSeconds, lastSeconds, at } = times;
  const devices = times.devices.toSorted((a, b) => Number(a.left) - Number(b.left) || compare(a.name, b.name));
  const periods = devices[0]?.present.length;
  const startOf = (period: number): number => at - 1000 * (lastSeconds + (periods - 1 - period) * periodSeconds);
  const spans = (
    <Choice label="Span" options={[...SPANS.keys()]} value={span} onChange={(span) => setRoute({ span })} />
  );
  const note = `of each ${duration(periodSeconds)} in the fleet, the part with a task; not the processor's load`;
  return (
    <Card title="Busy share" note={note} tools={spans}>
      {devices.length > 0 && (
        <div class="busy" role="table">
          {devices.length > 1 && (
            <Row name="All" note={counted(devices.length, 'device')} {...together(devices)} startOf={startOf} />
          )}
          <div class="scroll" role="rowgroup">
            {devices.map((device, index) => (
              <Row key={index} {...device} note={device.left ? 'has left' : device.hardware} startOf={startOf} />
            ))}
          </div>
          <p class="note">
            <span>
              <span>{clock(startOf(0))}</span>
              <span>{clock(at)}</span>
            </span>
          </p>
        </div>
      )}
    </Card>
  );
}

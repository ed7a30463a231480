// A chart's zoom, as the address holds it.
import { tickLabel } from './ticks.js';

/** Beyond these, an axis has no ticks to show. */
const [LEAST_WIDTH, MOST] = [1e-4, 1e9];

export type Zoom = [from: number, to: number];

export function parseZoom(text = ''): Zoom | undefined {
  const [from, to, ...more] = text.split('_').map(Number);
  return from >= 0 && to - from >= LEAST_WIDTH && to <= MOST && more.length === 0 ? [from, to] : undefined;
}

/** To about a hundredth of its width, and outwards. */
export function zoomText([from, to]: Zoom): string {
  const unit = 10 ** Math.floor(Math.log10((to - from) / 50));
  return [Math.max(0, Math.floor(from / unit)), Math.ceil(to / unit)].map((units) => tickLabel(units * unit)).join('_');
}

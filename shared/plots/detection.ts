// A recording's spectrogram, and under it a lane for each class with its scores and its events.
import { encode } from 'fast-png';
import { melPlace, type Spectrogram } from '../features/spectrogram.js';
import type { Detection } from '../inference/detector.js';
import { counted } from '../util/text.js';
import { classColour, element, line, MUTED, picture, rounded, shortened, text, tooltip } from './svg.js';

const RANGE_DECIBELS = 65;
/** From quiet to loud, ever lighter. */
const RAMP = [
  [6, 6, 24],
  [62, 20, 108],
  [156, 44, 118],
  [232, 92, 82],
  [252, 176, 96],
  [253, 250, 200],
];
const PALETTE = Array.from({ length: 256 }, (_, level) => {
  const place = (level / 256) * (RAMP.length - 1);
  const [from, to] = RAMP.slice(Math.floor(place));
  return from.map((value, channel) => Math.round(value + (to[channel] - value) * (place % 1)));
});

/** A PNG as a data URL, of [columns, mels]. The lightest colour is for `loudest`, unless all is very quiet. */
export function decibelImage(decibels: Float32Array, height: number, loudest: number): string {
  const width = decibels.length / height;
  const floor = Math.max(loudest, -20) - RANGE_DECIBELS;
  const data = new Uint8Array(decibels.length).map((_, at) => {
    const value = decibels[(at % width) * height + height - 1 - Math.floor(at / width)];
    return Math.min(255, (255 * Math.max(0, value - floor)) / RANGE_DECIBELS);
  });
  const png = Buffer.from(encode({ width, height, data, channels: 1, depth: 8, palette: PALETTE }));
  return `data:image/png;base64,${png.toString('base64')}`;
}

const [LEFT, WIDTH, RIGHT, TOP, IMAGE_HEIGHT, LANE] = [170, 1100, 30, 48, 256, 34];
/** With more classes than this, only those with an event get a lane. */
const ALL_LANES = 16;

function image(spectrogram: Spectrogram, seconds: number): string {
  const [decibels, { mels }] = [spectrogram.decibels(seconds), spectrogram.settings];
  const loudest = decibels.reduce((most, value) => Math.max(most, value), -Infinity);
  const href = decibelImage(decibels, mels, loudest);
  const covered = (decibels.length / mels) * spectrogram.secondsPerColumn;
  const shown = { width: (WIDTH * covered) / seconds, height: IMAGE_HEIGHT };
  // The inner frame cuts off the last column where the audio ends within it.
  const frame = { x: LEFT, y: TOP, width: WIDTH, height: IMAGE_HEIGHT };
  return element('svg', frame, element('image', { ...shown, preserveAspectRatio: 'none', href }));
}

function frequencyAxis({ settings }: Spectrogram): string[] {
  let below = Infinity;
  return [250, 500, 1000, 2000, 4000, 8000, 16_000, 32_000, 64_000].flatMap((hertz) => {
    const y = TOP + IMAGE_HEIGHT * (1 - melPlace(settings, hertz));
    if (hertz < settings.minHz || hertz > settings.maxHz || below - y < 16) return [];
    below = y;
    const label = hertz < 1000 ? `${hertz} Hz` : `${hertz / 1000} kHz`;
    return [line(LEFT - 4, y, LEFT, y, MUTED), text(label, LEFT - 10, y + 4, { 'text-anchor': 'end', fill: MUTED })];
  });
}

function clock(seconds: number, length: number): string {
  if (length < 120) return `${Number(seconds.toFixed(3))} s`;
  const time = new Date(1000 * seconds).toISOString();
  return length < 3600 ? time.slice(14, 19) : `${Math.floor(seconds / 3600)}${time.slice(13, 19)}`;
}

function timeAxis(seconds: number, bottom: number): string[] {
  const steps = [0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800];
  const step = steps.find((size) => seconds / size <= 12) ?? 3600 * Math.ceil(seconds / 12 / 3600);
  return Array.from({ length: Math.floor(seconds / step) + 1 }, (_, tick) => {
    const x = LEFT + (WIDTH * tick * step) / seconds;
    const label = text(clock(tick * step, seconds), x, bottom + 20, { 'text-anchor': 'middle', fill: MUTED });
    return line(x, TOP + IMAGE_HEIGHT, x, bottom + 5) + label;
  });
}

/** The outline of a class's scores. Frames that share a pixel show their highest. */
function scoreOutline({ scores: { boundaries, values, tags }, seconds }: Detection, column: number): string {
  const frames = boundaries.length - 1;
  const group = Math.ceil(frames / WIDTH);
  let outline = `M0 ${LANE}`;
  for (let first = 0; first < frames; first += group) {
    const end = Math.min(frames, first + group);
    let highest = 0;
    for (let frame = first; frame < end; frame++) highest = Math.max(highest, values[frame * tags.length + column]);
    outline += `V${rounded(LANE - highest * (LANE - 11))}H${rounded((WIDTH * boundaries[end]) / seconds)}`;
  }
  return `${outline}V${LANE}Z`;
}

function lane(detection: Detection, label: string, column: number, top: number): string {
  const events = detection.events.filter((event) => event.label === label);
  const scale = WIDTH / detection.seconds;
  const bars = events.map(({ onset, offset }) => {
    const bar = { x: onset * scale, y: 3, width: Math.max(1, (offset - onset) * scale), height: 7, rx: 2 };
    return element('rect', bar, tooltip(`${label}: ${rounded(onset)} to ${rounded(offset)} s`));
  });
  const emphasis: Record<string, string> = events.length > 0 ? { 'font-weight': '600' } : { fill: MUTED };
  return element(
    'g',
    { transform: `translate(${LEFT} ${top})`, fill: classColour(column) },
    text(shortened(label, 21), -10, LANE / 2 + 5, { 'text-anchor': 'end', ...emphasis }),
    line(0, LANE, WIDTH, LANE),
    element('path', { d: scoreOutline(detection, column), opacity: 0.3 }),
    bars,
  );
}

/** As SVG. `detection` must have been made with `spectrogram: true`. */
export function detectionPicture(title: string, classes: string[], detection: Detection): string {
  const { spectrogram, seconds, events } = detection;
  if (!spectrogram) throw new TypeError('a picture needs a detection that was made with { spectrogram: true }');
  const heard = new Set(events.map(({ label }) => label));
  const shown = classes.filter((label) => classes.length <= ALL_LANES || heard.has(label));
  const laneTop = (index: number): number => TOP + IMAGE_HEIGHT + 6 + index * LANE;
  const summary = `${counted(events.length, 'event')} · bars are events, shading is the score`;
  return picture(
    LEFT + WIDTH + RIGHT,
    laneTop(shown.length) + 36,
    text(shortened(title, 80), LEFT, 30, { 'font-size': 16, 'font-weight': 600 }),
    text(summary, LEFT + WIDTH, 30, { 'text-anchor': 'end', fill: MUTED }),
    timeAxis(seconds, laneTop(shown.length)),
    image(spectrogram, seconds),
    frequencyAxis(spectrogram),
    shown.map((label, index) => lane(detection, label, classes.indexOf(label), laneTop(index))),
  );
}

import { encode } from 'fast-png';
import type { Spectrogram } from './spectrogram.js';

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

/** A PNG as a data URL, and the time that it covers, which is whole columns. */
export function spectrogramImage(spectrogram: Spectrogram, seconds: number): { href: string; seconds: number } {
  const decibels = spectrogram.decibels(seconds);
  const height = spectrogram.settings.mels;
  const width = decibels.length / height;
  const floor = decibels.reduce((most, value) => Math.max(most, value), -20) - RANGE_DECIBELS;
  const data = new Uint8Array(decibels.length).map((_, at) => {
    const value = decibels[(at % width) * height + height - 1 - Math.floor(at / width)];
    return (255 * Math.max(0, value - floor)) / RANGE_DECIBELS;
  });
  const png = Buffer.from(encode({ width, height, data, channels: 1, depth: 8, palette: PALETTE }));
  return { href: `data:image/png;base64,${png.toString('base64')}`, seconds: width * spectrogram.secondsPerColumn };
}

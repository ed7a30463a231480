// Where in a recording its sound is.

/** Samples, from the first to just past the last. */
export type Stretch = [start: number, end: number];

const FRAME_SECONDS = 0.01;

export function meanSquare(samples: Float32Array, [start, end]: Stretch = [0, samples.length]): number {
  let sum = 0;
  for (let at = start; at < end; at++) sum += samples[at] * samples[at];
  return sum / (end - start);
}

/** The stretches that are within `decibels` of the loudest frame. */
export function activeStretches(samples: Float32Array, sampleRate: number, decibels: number): Stretch[] {
  const size = Math.round(FRAME_SECONDS * sampleRate);
  const frameAt = (frame: number): Stretch => [frame * size, Math.min((frame + 1) * size, samples.length)];
  const powers = Float64Array.from({ length: Math.ceil(samples.length / size) }, (_, frame) =>
    meanSquare(samples, frameAt(frame)),
  );
  const least = powers.reduce((most, power) => Math.max(most, power), 0) * 10 ** (-decibels / 10);
  const stretches: Stretch[] = [];
  powers.forEach((power, frame) => {
    if (power <= least) return;
    const [last, [start, end]] = [stretches.at(-1), frameAt(frame)];
    if (last?.[1] === start) last[1] = end;
    else stretches.push([start, end]);
  });
  return stretches;
}

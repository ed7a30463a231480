/** The largest magnitude, or NaN if a sample is. */
export function peakOf(samples: Float32Array): number {
  let peak = 0;
  for (let at = 0; at < samples.length; at++) {
    const size = Math.abs(samples[at]);
    if (size <= peak) continue;
    if (Number.isNaN(size)) return NaN;
    peak = size;
  }
  return peak;
}

// A trial's figures over its repeats.
import { mapVectors } from '../../shared/training/vectors.js';
import type { Trial, TrialMetrics } from '../store/records.js';

/** P(|T| < t) for Student's distribution, as the finite series in Abramowitz and Stegun, 26.7.3 and 26.7.4. */
function centralMass(t: number, freedom: number): number {
  const angle = Math.atan(t / Math.sqrt(freedom));
  const odd = freedom % 2;
  let sum = 0;
  for (let power = odd, term = Math.cos(angle) ** odd; power <= freedom - 2; power += 2) {
    sum += term;
    term *= (Math.cos(angle) ** 2 * (power + 1)) / (power + 2);
  }
  return odd ? (2 / Math.PI) * (angle + Math.sin(angle) * sum) : Math.sin(angle) * sum;
}

function criticalValue(freedom: number): number {
  let [low, high] = [0, 16];
  while (high - low > 1e-9) {
    const middle = (low + high) / 2;
    if (centralMass(middle, freedom) < 0.95) low = middle;
    else high = middle;
  }
  return low;
}

export function overRepeats(repeats: TrialMetrics[]): Pick<Trial, 'metrics' | 'intervals'> {
  const { length } = repeats;
  const sum = (term: (repeat: TrialMetrics) => number): number => repeats.reduce((total, one) => total + term(one), 0);
  const metrics = mapVectors(repeats[0], (_, name) => sum((repeat) => repeat[name]) / length);
  if (length === 1) return { metrics };
  const critical = criticalValue(length - 1);
  const halfWidth = (mean: number, name: keyof TrialMetrics): number =>
    critical * Math.sqrt(sum((repeat) => (repeat[name] - mean) ** 2) / (length - 1) / length);
  return { metrics, intervals: mapVectors(metrics, halfWidth) };
}

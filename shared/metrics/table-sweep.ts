import { InputError } from '../errors.js';
import type { OperatingPoint } from '../tables/operating-points.js';
import { byNearnessToDefault } from './f1.js';
import type { Detection } from './intersection.js';
import type { Sweep } from './psds.js';
import { type Span, spansByLabel } from './spans.js';
import type { Truth } from './truth.js';

/** One sweep for each of the truth's classes. */
export function tableSweeps(truth: Truth, points: OperatingPoint[]): Sweep[] {
  const byLabel = new Map(truth.classes.map(({ label }) => [label, new Map<number, Detection[]>()]));
  for (const [point, { name, events }] of points.entries()) {
    for (const [index, clip] of truth.clips.entries()) {
      for (const [label, spans] of spansByLabel(events.get(clip.name) ?? [])) {
        const byClip = byLabel.get(label);
        if (!byClip) continue;
        spans.sort((a, b) => a.onset - b.onset);
        refuseOverlaps(spans, `${name}: detections of ${label} in ${clip.name}`);
        if (!byClip.has(index)) byClip.set(index, []);
        for (const { onset, offset } of spans) byClip.get(index)!.push({ onset, offset, first: point, end: point + 1 });
      }
    }
  }
  return [...byLabel.values()].map((byClip) => ({
    points: points.length,
    detectionsIn: (clip) => byClip.get(clip) ?? [],
  }));
}

/** Overlapping detections would cover the same truth twice, and merging them would score another system's output. */
function refuseOverlaps(sorted: Span[], subject: string): void {
  const index = sorted.findIndex((span, at) => at > 0 && span.onset < sorted[at - 1].offset);
  if (index < 0) return;
  const [earlier, later] = [sorted[index - 1], sorted[index]].map(({ onset, offset }) => `${onset} to ${offset} s`);
  throw new InputError(`${subject} overlap (${earlier} and ${later}); merge them or keep one`);
}

/** The only point, or the one whose threshold is nearest 0.5 (the lower of two as near). Otherwise, why there is none. */
export function chooseF1Point(points: OperatingPoint[]): OperatingPoint | string {
  if (points.length === 1) return points[0];
  const [nearest] = points.flatMap(({ threshold }) => threshold ?? []).sort(byNearnessToDefault);
  if (nearest === undefined) return 'no file name holds a threshold, as predictions_th_0.5.tsv would';
  const chosen = points.filter(({ threshold }) => threshold === nearest);
  if (chosen.length === 1) return chosen[0];
  return `${chosen.map(({ name }) => name).join(' and ')} have the same threshold, ${nearest}`;
}

import { medianTrack, type Track } from '../metrics/decode.js';
import { boxTrack, type Candidate, closeGaps, findCandidates } from './csebb.js';
import type { Filter } from './settings.js';

/** The scores that a threshold is applied to. Filters of one track may share `candidates`, which is keyed by window. */
export function filterTrack(filter: Filter, track: Track, candidates = new Map<number, Candidate[]>()): Track {
  if (filter.method === 'median') return medianTrack(track, filter.windowFrames);
  const { windowSeconds, closeGapsWithin } = filter;
  if (!candidates.has(windowSeconds)) candidates.set(windowSeconds, findCandidates(track, windowSeconds));
  return boxTrack(closeGaps(candidates.get(windowSeconds)!, closeGapsWithin));
}

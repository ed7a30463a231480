// Tuning clips that are copies of test clips, which only their audio can tell.
import type { ScoredSet } from '../data/dataset.js';
import type { Findings } from '../data/findings.js';
import { identityOf } from '../data/screen.js';
import { separate } from '../data/splits.js';
import type { ClipFeatures } from '../features/catalogue.js';

export const bySamples =
  (features: Map<string, ClipFeatures>) =>
  ({ path }: { path: string }): string => {
    const own = features.get(path);
    return own ? identityOf(path, { ...own, content: own.features }) : path;
  };

export function withoutTestCopies(
  tuning: ScoredSet,
  test: ScoredSet,
  features: Map<string, ClipFeatures>,
  findings: Findings,
): ScoredSet {
  const none = { classes: [], strong: [], weak: [], unlabelled: [], weakHeldOut: [], stableSplits: true, notes: [] };
  return separate({ ...none, tuning, test }, bySamples(features), findings).tuning;
}

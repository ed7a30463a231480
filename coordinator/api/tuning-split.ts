// The tuning split as training has it. Only the audio can tell which of its clips are copies of test clips.
import { isDeepStrictEqual } from 'node:util';
import { readDataset, readScoredSet, type DataOptions, type ScoredSet } from '../../shared/data/dataset.js';
import { Findings, orRefusal } from '../../shared/data/findings.js';
import { separate } from '../../shared/data/splits.js';
import type { ClipFeatures } from '../../shared/features/catalogue.js';
import { bySamples, withoutTestCopies } from '../../shared/inference/copies.js';

export async function readTuningSplit(
  path: string,
  trained: DataOptions,
  notes: string[],
  featuresOf: (paths: string[]) => Promise<Map<string, ClipFeatures>>,
): Promise<ScoredSet> {
  const tuning = readScoredSet(path, 'tuning', notes, trained);
  const test = orRefusal(() => readScoredSet(path, 'test', [], trained));
  // A folder that was never trained on stands for either split.
  if (typeof test === 'string' || isDeepStrictEqual(test.clips, tuning.clips)) return tuning;
  const features = await featuresOf([...tuning.clips, ...test.clips].map((clip) => clip.path));
  const findings = new Findings();
  const apart = withoutTestCopies(tuning, test, features, findings);
  notes.push(...findings.notes());
  // Training then makes another from the strong clips.
  return apart.clips.length > 0
    ? apart
    : separate(readDataset(path, trained), bySamples(features), new Findings()).tuning;
}

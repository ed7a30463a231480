// Runs saved models over a data set's cached features on this machine, for `evaluate`.
import type { Clip } from '../../shared/data/dataset.js';
import type { Engines } from '../../shared/detection/engines.js';
import { averaged, type Ensemble } from '../../shared/detection/ensemble.js';
import type { ClipScores } from '../../shared/detection/overlap.js';
import type { ClipFeatures } from '../../shared/features/catalogue.js';
import { prepareFeatures, type Preparation } from '../../shared/features/prepare.js';
import { scoreExcerpts } from '../run/scoring.js';

export async function predictLocally(
  { members, classes }: Ensemble,
  engines: Engines,
  clips: Pick<Clip, 'name' | 'path'>[],
  preparation: Omit<Preparation, 'device'>,
): Promise<{ scores: Map<string, ClipScores>; features: Map<string, ClipFeatures> }> {
  const paths = clips.map(({ path }) => path);
  const scored: Map<string, ClipScores>[] = [];
  let features = new Map<string, ClipFeatures>();
  for (const member of members) {
    const { recipe } = member;
    features = await prepareFeatures(paths, recipe.features, { ...preparation, device: engines.device });
    const readable = clips.filter(({ path }) => features.has(path));
    scored.push(
      await scoreExcerpts({ recipe, classes, features }, readable, (excerpts) =>
        Promise.all(excerpts.map((excerpt) => engines.score(member, excerpt))),
      ),
    );
  }
  const scores = Array.from(scored[0].keys(), (name) => [name, averaged(scored.map((own) => own.get(name)!))] as const);
  return { features, scores: new Map(scores) };
}

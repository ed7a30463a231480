import { sha256 } from '../hash.js';
import type { Cast } from './plan.js';
import { Programs } from './programs.js';
import { networkOf } from './state.js';

/** Names what an engine compiles for a stage. The traces stand for a user's own models, which no release covers. */
export function programOf(cast: Cast): string {
  const networks = cast.pretrained ? (['student', 'pretrained'] as const) : (['student'] as const);
  return sha256(Programs.key(cast), ...networks.map((name) => networkOf(cast, name).fingerprint())).slice(0, 16);
}

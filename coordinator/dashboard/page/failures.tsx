// Why trials failed: each cause once, with the trials that it ended.
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { SweepView, TrialRow } from '../sweep-api.js';
import { counted, whole } from './format.js';
import { Card } from './parts.js';
import { TrialLink } from './trial-link.js';

const [MOST_CAUSES, MOST_NAMED] = [50, 8];

interface Cause {
  error: string;
  stage?: string;
  numbers: number[];
}

/** The commonest first. */
function causesOf(trials: TrialRow[], stages: SweepView['stages']): Cause[] {
  const causes = new Map<string, Cause>();
  for (const { number, error = 'No cause was recorded.', stages: repeats } of trials) {
    const own = repeats.flat().map((place) => stages[place]);
    const stage = own.find(({ state }) => state === 'failed')?.name;
    const key = JSON.stringify([stage, error]);
    if (!causes.has(key)) causes.set(key, { error, stage, numbers: [] });
    causes.get(key)!.numbers.push(number);
  }
  return [...causes.values()].sort((a, b) => b.numbers.length - a.numbers.length);
}

export function Failures({ sweep }: { sweep: SweepView }): VNode | null {
  const failed = useMemo(() => sweep.trials.filter(({ state }) => state === 'failed'), [sweep]);
  const causes = useMemo(() => causesOf(failed, sweep.stages), [failed]);
  if (causes.length === 0) return null;
  const more = causes.length > MOST_CAUSES ? ` · the commonest ${MOST_CAUSES} of ${whole(causes.length)} causes` : '';
  return (
    <Card title="Failures" note={counted(failed.length, 'trial') + more}>
      <div class="scroll">
        {causes.slice(0, MOST_CAUSES).map(({ error, stage, numbers }) => (
          <div class="cause" key={numbers[0]}>
            <span>
              {numbers.slice(0, MOST_NAMED).map((number) => (
                <TrialLink key={number} number={number} />
              ))}
              {numbers.length > MOST_NAMED && <span class="note">and {whole(numbers.length - MOST_NAMED)} more</span>}
              {stage && <span class="note">in stage {stage}</span>}
            </span>
            <p>{error}</p>
          </div>
        ))}
      </div>
    </Card>
  );
}

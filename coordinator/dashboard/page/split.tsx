// What Scores and Clips share: the chosen split with its report, and the classes' colours.
import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import type { Progress, Scores, Split, SplitReport, SplitStatus } from '../clip-api.js';
import { setRoute, useRoute } from './address.js';
import { colour } from './format.js';
import { useApi, useConnection } from './hooks.js';
import { Choice, Meter } from './parts.js';

const SPLITS: Split[] = ['test', 'tuning'];

export interface ModelProps {
  /** The run's or the trial's, in the API. */
  path: string;
  scores: Scores;
  /** `scores` are still those of another path. */
  stale?: boolean;
}

export interface ShownSplit extends Omit<SplitStatus, 'revision'> {
  split: Split;
  path: string;
  /** Never one of another trial or split. */
  report?: SplitReport;
  /** `report` is from before a change to the model or the data. */
  isOutdated: boolean;
}

export function useSplit(subject: string): ShownSplit {
  const split = useRoute().split === 'tuning' ? 'tuning' : 'test';
  const path = `${subject}/clips/${split}`;
  const asked = useApi<SplitStatus>(path, 'live');
  const { revision, problem, ...status } = (asked.stale ? undefined : asked.value) ?? {};
  const wanted = revision === undefined ? undefined : `${path}/report?revision=${revision}`;
  const { value, stale, error } = useApi<SplitReport>(wanted);
  // An answer does not say what it is for.
  const held = useRef<{ path: string; report?: SplitReport }>(undefined);
  if (wanted && !stale) held.current = { path, report: value };
  return {
    ...{ split, path, ...status, problem: problem ?? asked.error ?? error },
    report: held.current?.path === path && !problem ? held.current.report : undefined,
    isOutdated: Boolean(stale),
  };
}

export const SplitChoice = ({ split }: { split: Split }): VNode => (
  <Choice
    label="Split"
    options={SPLITS}
    value={split}
    onChange={(chosen) =>
      chosen !== split && setRoute({ split: chosen, clip: undefined, zoom: undefined }, { step: true })
    }
  />
);

export function Working({ progress: { doing, share } }: { progress: Progress }): VNode {
  if (useConnection().state === 'ended') return <p class="note">This needs the dashboard to be opened again.</p>;
  return (
    <p class="working note" role="progressbar" aria-label={doing} aria-valuenow={Math.floor(100 * share)}>
      {doing}… {share > 0 && `${Math.floor(100 * share)}%`}
      <Meter share={share} />
    </p>
  );
}

/** The classes that have test scores come first, so that a class has one colour whether or not `others` are known yet. */
export function classColours({ perClass }: Scores, others: string[] = []): (label: string) => string {
  const labels = new Set([...perClass.map(({ label }) => label), ...others]);
  const colours = new Map([...labels].map((label, index) => [label, colour(index)]));
  return (label) => colours.get(label) ?? 'var(--muted)';
}

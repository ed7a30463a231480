import type { ComponentChildren, VNode } from 'preact';
import { linkTo, useRoute } from './address.js';

/** To a trial's scores. It carries the Overview's state along, for the way back. */
export function TrialLink({ number, children }: { number: number; children?: ComponentChildren }): VNode {
  return <a href={linkTo({ ...useRoute(), tab: 'Scores', trial: String(number) })}>{children ?? `#${number}`}</a>;
}

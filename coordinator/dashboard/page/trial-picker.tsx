// Chooses the trial whose scores or clips are shown.
import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { SweepView, TrialRow } from '../sweep-api.js';
import { linkWith, setRoute } from './address.js';
import { param } from './format.js';
import { Badge } from './parts.js';

/** There is no `trial` if the address names one that the sweep lacks. */
export function TrialPicker({ trial, sweep }: { trial?: TrialRow; sweep: SweepView }): VNode {
  const box = useRef<HTMLInputElement>(null);
  // Only when the trial changes, so that news of the sweep does not undo what is being typed.
  useLayoutEffect(() => void (box.current!.value = String(trial?.number ?? '')), [trial?.number]);
  function choose(): void {
    const input = box.current!;
    if (input.reportValidity()) setRoute({ trial: String(input.valueAsNumber) }, { step: true });
  }
  return (
    <div class="picker">
      <label>
        Trial
        <input ref={box} type="number" required min={1} max={sweep.trials.length} onChange={choose} />
      </label>
      {trial && <Badge state={trial.state} />}
      {trial && trial.number === sweep.best && <span class="badge best">best</span>}
      {Object.entries(trial?.params ?? {}).map(([name, value]) => (
        <span class="chip" key={name}>
          {name} <b>{param(value)}</b>
        </span>
      ))}
      {sweep.best && sweep.best !== trial?.number && (
        <a class="quiet" href={linkWith({ trial: String(sweep.best) })}>
          The best is trial {sweep.best}
        </a>
      )}
    </div>
  );
}

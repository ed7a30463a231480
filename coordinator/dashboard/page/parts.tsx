// Small pieces that every view uses.
import type { ComponentChildren, VNode } from 'preact';
import type { State } from '../api.js';
import { percent } from './format.js';

type Children = { children?: ComponentChildren };

export const Badge = ({ state }: { state: State }): VNode => <span class={`badge ${state}`}>{state}</span>;

export const Swatch = ({ colour }: { colour?: string }): VNode => <i class="swatch" style={{ background: colour }} />;

export const Empty = ({ children }: Children): VNode => <p class="empty">{children}</p>;

export const Problem = ({ children }: Children): VNode | null =>
  children ? (
    <p class="problem" role="alert">
      {children}
    </p>
  ) : null;

/** News that is no fault. `kind` has the state whose colour it takes. */
export const Notice = ({ kind, title, children }: Children & { kind: string; title: string }): VNode => (
  <p class={`notice ${kind}`} role="status">
    <b>{title}</b> {children}
  </p>
);

export const Meter = ({ share, colour }: { share: number; colour?: string }): VNode => (
  <span class="meter">
    <i style={{ width: percent(Math.min(1, share || 0)), background: colour }} />
  </span>
);

export function Card(props: Children & { title: string; note?: string; tools?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        <span class="note">{props.note}</span>
        {props.tools}
      </header>
      {props.children}
    </section>
  );
}

export function Tile({ label, value, note, children }: Children & Record<'label' | 'value' | 'note', string>): VNode {
  return (
    <section class="card tile" aria-label={label}>
      <h2>{label}</h2>
      <strong>{value}</strong>
      <span class="note">{note}</span>
      {children}
    </section>
  );
}

interface ChoiceProps<Value> {
  label: string;
  options: readonly Value[];
  value: Value;
  onChange(value: Value): void;
}

export function Choice<Value extends string>({ label, options, value, onChange }: ChoiceProps<Value>): VNode {
  return (
    <span class="choice" role="group" aria-label={label}>
      {options.map((option) => (
        <button key={option} aria-pressed={option === value} onClick={() => onChange(option)}>
          {option}
        </button>
      ))}
    </span>
  );
}

export function Menu<Value extends string>({ label, options, value, onChange }: ChoiceProps<Value>): VNode {
  return (
    <select aria-label={label} value={value} onChange={({ currentTarget }) => onChange(currentTarget.value as Value)}>
      {options.map((option) => (
        <option key={option} value={option}>
          {option}
        </option>
      ))}
    </select>
  );
}

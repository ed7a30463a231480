// Which settings mattered, and which way each went.
import type { VNode } from 'preact';
import type { Importance, SettingEffect } from '../sweep-api.js';
import { setRoute, useRoute } from './address.js';
import { counted, param, percent, score, whole } from './format.js';
import { Card, Empty, Menu } from './parts.js';

const [WIDTH, HEIGHT, PAD] = [110, 34, 4];
/** More choices than this would run together as dots. */
const MOST_DOTS = 12;

type Outcome = Importance['outcome'];

function nameOf(outcome: Outcome): string {
  if (typeof outcome === 'number') return `objective after ${counted(outcome, 'epoch')}`;
  return outcome === 'end' ? 'final objective' : 'failures';
}

const rounded = (share: number): string => `${Math.round(100 * share)}%`;

/** The points of the curve with the lowest and the highest outcome. */
function extremes({ curve }: SettingEffect): SettingEffect['curve'] {
  const sorted = curve.toSorted((a, b) => a.outcome - b.outcome);
  return [sorted[0], sorted.at(-1)!];
}

function verdict(effect: SettingEffect, outcome: Outcome): string {
  const [low, high] = extremes(effect).map(({ value }) => param(value));
  const [ofScore, ofFailure] = {
    rising: ['Higher is better', 'Higher fails more'],
    falling: ['Lower is better', 'Lower fails more'],
    peak: [`Best near ${high}`, `Fails most near ${high}`],
    dip: [`Worst near ${low}`, `Fails least near ${low}`],
    choice: [`Best is ${high}, worst is ${low}`, `${high} fails most`],
    unclear: ['No clear effect', 'No clear effect'],
  }[effect.trend];
  return outcome === 'failure' ? ofFailure : ofScore;
}

/** `span` is the height of the tallest curve, so that a small effect looks small. */
function Curve({ effect, span }: { effect: SettingEffect; span: number }): VNode {
  const [low, high] = extremes(effect);
  const middle = (low.outcome + high.outcome) / 2;
  const points = effect.curve.map(({ place, outcome }) => [
    PAD + place * (WIDTH - 2 * PAD),
    HEIGHT / 2 - ((outcome - middle) / span || 0) * (HEIGHT - 2 * PAD),
  ]);
  const [first, last] = [effect.curve[0], effect.curve.at(-1)!].map(({ value }) => param(value));
  return (
    <span class="effect-curve">
      <small>{first}</small>
      <svg viewBox={`0 0 ${WIDTH} ${HEIGHT}`} aria-hidden="true">
        {(effect.trend !== 'choice' || points.length > MOST_DOTS) && <polyline points={points.join(' ')} />}
        {points.length <= MOST_DOTS && points.map(([x, y]) => <circle key={x} cx={x} cy={y} r={2.5} />)}
      </svg>
      <small>{last}</small>
    </span>
  );
}

function Effects({ outcome, effects }: Importance): VNode {
  const span = Math.max(...effects.map(extremes).map(([low, high]) => high.outcome - low.outcome));
  const figure = outcome === 'failure' ? rounded : score;
  const at = (point: SettingEffect['curve'][0]): string => `${figure(point.outcome)} at ${param(point.value)}`;
  return (
    <div class="scroll">
      {effects.map((effect) => {
        const { name, share, spread, trend } = effect;
        const [low, high] = extremes(effect);
        return (
          <div class="effect" key={name} data-trend={trend} data-setting={name}>
            <b>{name}</b>
            <span class="share">
              <span class="meter">
                <i style={{ width: percent(share) }} />
              </span>
              <b>{rounded(share)}</b>
              <small>{spread.map(rounded).join(' to ')}</small>
            </span>
            <Curve effect={effect} span={span} />
            <span class="direction">
              {verdict(effect, outcome)}
              {trend !== 'unclear' && <small>{`${at(low)}, ${at(high)}`}</small>}
            </span>
          </div>
        );
      })}
    </div>
  );
}

function Findings({ shown, isBiased }: { shown: Importance; isBiased: boolean }): VNode {
  const { trials, needed, effects } = shown;
  if (trials < needed) {
    return (
      <Empty>{`Too few trials to say: it takes ${needed} with different settings, and there are ${whole(trials)}.`}</Empty>
    );
  }
  if (effects.length === 0) return <Empty>All these trials have the same result.</Empty>;
  const rest = Math.max(0, 1 - effects.reduce((sum, { share }) => sum + share, 0));
  const remarks = [
    effects.some(({ trend }) => trend !== 'unclear')
      ? `Each share is the variance that a setting explains by itself. The other ${rounded(rest)} is noise, or settings acting together.`
      : 'No setting stands out from chance. The trials are too few or too noisy, or the settings only act together.',
    isBiased && 'Only trials that got this far count, so settings that were pruned earlier are missing.',
  ];
  return (
    <>
      <Effects {...shown} />
      <p class="note remarks">{remarks.filter(Boolean).join(' ')}</p>
    </>
  );
}

export function ImportanceCard({ importance }: { importance: Importance[] }): VNode | null {
  const { boardOutcome } = useRoute();
  if (importance.length === 0) return null;
  const shown = importance.find(({ outcome }) => String(outcome) === boardOutcome) ?? importance[0];
  const names = importance.map(({ outcome }) => nameOf(outcome));
  const choose = (name: string): void => setRoute({ boardOutcome: String(importance[names.indexOf(name)].outcome) });
  const menu = names.length > 1 && (
    <Menu label="Outcome" options={names} value={nameOf(shown.outcome)} onChange={choose} />
  );
  return (
    <Card title="What mattered" note={`fANOVA over ${counted(shown.trials, 'trial')}`} tools={menu}>
      <Findings shown={shown} isBiased={shown.outcome !== 'failure' && shown.trials < importance[0].trials} />
    </Card>
  );
}

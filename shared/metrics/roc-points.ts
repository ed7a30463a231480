import { effectiveCurve, psdsOf, type Curve, type Scenario } from './psds.js';

const MOST_POINTS = 200;

/** A staircase from 0 to the highest rate: `recalls[i]` holds from `rates[i]` false positives an hour to the next. */
export interface RocPoints {
  rates: number[];
  recalls: number[];
  /** Of the whole curve, before it was thinned. */
  area: number;
}

export interface ScenarioRoc {
  /** The classes' mean less their spread, whose area is the PSDS. */
  overall: RocPoints;
  perClass: (RocPoints & { label: string })[];
}

export type PsdRoc = Record<'psds1' | 'psds2', ScenarioRoc>;

/** Too many corners give way to the curve's values at even rates. */
function thinned(curve: Curve, maxRate: number): Pick<RocPoints, 'rates' | 'recalls'> {
  const corners = [...new Set([0, ...curve.map(({ rate }) => rate), maxRate])];
  const even = Array.from({ length: MOST_POINTS }, (_, index) => (maxRate * index) / (MOST_POINTS - 1));
  const rates = corners.length > MOST_POINTS ? even : corners;
  let passed = 0;
  const recalls = rates.map((rate) => {
    while (passed < curve.length && curve[passed].rate <= rate) passed++;
    return curve[passed - 1]?.recall ?? 0;
  });
  return { rates, recalls };
}

export function scenarioRoc(labels: string[], curves: Curve[], scenario: Scenario): ScenarioRoc {
  const pointsOf = (some: Curve[]): RocPoints => ({
    ...thinned(effectiveCurve(some, scenario), scenario.maxRate),
    area: psdsOf(some, scenario),
  });
  return {
    overall: pointsOf(curves),
    perClass: curves.map((curve, index) => ({ label: labels[index], ...pointsOf([curve]) })),
  };
}

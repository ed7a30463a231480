// Which of a clip's events were missed and which detections are false, by the rule of precision and recall.
import type { Span } from '../tables/spans.js';
import { FIELD_CRITERIA, FIELD_RULES, sweepOf } from './alarms.js';
import { FALSE_POSITIVE, HIT, Matcher, type Detection } from './intersection.js';
import { PSDS2 } from './psds.js';
import { eventsOf, type TruthClip } from './truth.js';

/** One class's in one clip, each kind sorted and disjoint. */
export interface Verdicts {
  found: Span[];
  missed: Span[];
  right: Span[];
  /** `during` are the other classes whose events cover enough of it for a cross-trigger, as in PSDS2. */
  falseAlarms: (Span & { during: number[] })[];
}

class VerdictMatcher extends Matcher {
  readonly found = new Set<Span>();
  readonly right: Span[] = [];
  readonly falseAlarms = new Map<Span, number[]>();

  protected override accept(detection: Detection): void {
    this.right.push(detection);
  }

  protected count(kind: number, _first: number, _end: number, span: Span): void {
    if (kind === HIT) this.found.add(span);
    else if (kind === FALSE_POSITIVE) this.falseAlarms.set(span, []);
    else this.falseAlarms.get(span)?.push(kind);
  }
}

const bare = ({ onset, offset }: Span): Span => ({ onset, offset });

/** Detections are cut to the time in which the class is known, as in every figure. */
export function verdictsOf(clip: TruthClip, classIndex: number, detections: Span[]): Verdicts {
  const matcher = new VerdictMatcher(classIndex, { ...FIELD_CRITERIA, cttc: PSDS2.cttc }, FIELD_RULES);
  matcher.addClip(clip, sweepOf([detections]).detectionsIn(0));
  const events = eventsOf(clip, classIndex);
  return {
    found: events.filter((event) => matcher.found.has(event)),
    missed: events.filter((event) => !matcher.found.has(event)),
    right: matcher.right.map(bare),
    falseAlarms: [...matcher.falseAlarms].map(([span, during]) => ({ ...bare(span), during })),
  };
}

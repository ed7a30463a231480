// Precision, recall and false alarms an hour, by one rule that `score`, `evaluate` and `tune` share.
import type { Span } from '../tables/spans.js';
import type { Decisions } from './f1.js';
import { type Criteria, FALSE_POSITIVE, Matcher, SED_SCORES_EVAL, type Detection } from './intersection.js';
import type { Sweep } from './psds.js';
import { scoredClass, type Truth } from './truth.js';

/**
 * As someone who checks detections by ear would judge them: timing hardly matters, and a detection may hold several
 * calls or a part of one. Half of it must still be near true events, or a detector that is always on would be perfect.
 */
export const FIELD_CRITERIA: Criteria = { dtc: 0.5, gtc: 0, nearSeconds: 0.5 };
export const FIELD_RULES = { ...SED_SCORES_EVAL, countsAfterClipEnd: false };

export interface AlarmCounts {
  detections: number;
  falseAlarms: number;
  /** The true events that a right detection overlaps. */
  found: number;
}

export interface Alarms extends AlarmCounts {
  /** The share of the detections that are right. Null if there is none. */
  precision: number | null;
  recall: number;
  /** Over the hours in which the class is known. */
  falseAlarmsPerHour: number;
}

type AlarmVisitor = (count: keyof AlarmCounts, first: number, end: number, span: Span, clip: number) => void;

class AlarmMatcher extends Matcher {
  clip = 0;

  constructor(
    classIndex: number,
    private readonly visit: AlarmVisitor,
  ) {
    super(classIndex, FIELD_CRITERIA, FIELD_RULES);
  }

  protected override accept(detection: Detection): void {
    this.visit('detections', detection.first, detection.end, detection, this.clip);
  }

  protected count(kind: number, first: number, end: number, span: Span): void {
    if (kind === FALSE_POSITIVE) this.visit('detections', first, end, span, this.clip);
    this.visit(kind === FALSE_POSITIVE ? 'falseAlarms' : 'found', first, end, span, this.clip);
  }
}

/** Tells of each thing that counts at the operating points from `first` up to `end`. */
export function visitAlarms(truth: Pick<Truth, 'clips'>, classIndex: number, sweep: Sweep, visit: AlarmVisitor): void {
  const matcher = new AlarmMatcher(classIndex, visit);
  for (; matcher.clip < truth.clips.length; matcher.clip++) {
    matcher.addClip(truth.clips[matcher.clip], sweep.detectionsIn(matcher.clip));
  }
}

export const withRates = (counts: AlarmCounts, events: number, hours: number): Alarms => ({
  ...counts,
  precision: counts.detections > 0 ? (counts.detections - counts.falseAlarms) / counts.detections : null,
  recall: events > 0 ? counts.found / events : 0,
  falseAlarmsPerHour: counts.falseAlarms / hours,
});

/** One class's counts at each operating point, over clips that may come a few at a time. */
export class AlarmSums {
  /** From the operating point before. */
  private readonly changes: Record<keyof AlarmCounts, Float64Array>;

  constructor(
    private readonly classIndex: number,
    private readonly points: number,
  ) {
    const zeros = () => new Float64Array(points + 1);
    this.changes = { detections: zeros(), falseAlarms: zeros(), found: zeros() };
  }

  add(truth: Pick<Truth, 'clips'>, sweep: Sweep): void {
    const { changes } = this;
    visitAlarms(truth, this.classIndex, sweep, (count, first, end) => {
      changes[count][first]++;
      changes[count][end]--;
    });
  }

  curve(events: number, knownHours: number): Alarms[] {
    const { changes } = this;
    const totals: AlarmCounts = { detections: 0, falseAlarms: 0, found: 0 };
    return Array.from({ length: this.points }, (_, point) => {
      totals.detections += changes.detections[point];
      totals.falseAlarms += changes.falseAlarms[point];
      totals.found += changes.found[point];
      return withRates(totals, events, knownHours);
    });
  }
}

/** One class's figures at each of the sweep's operating points. */
export function alarmCurve(truth: Truth, classIndex: number, sweep: Sweep): Alarms[] {
  const sums = new AlarmSums(classIndex, sweep.points);
  sums.add(truth, sweep);
  const { events, knownHours } = scoredClass(truth, classIndex);
  return sums.curve(events, knownHours);
}

export const sweepOf = (decisions: Decisions): Sweep => ({
  points: 1,
  detectionsIn: (clip) => decisions[clip].map(({ onset, offset }) => ({ onset, offset, first: 0, end: 1 })),
});

export const alarmsOf = (truth: Truth, classIndex: number, decisions: Decisions): Alarms =>
  alarmCurve(truth, classIndex, sweepOf(decisions))[0];

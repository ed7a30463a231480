import { averageF1, DECISION_THRESHOLD } from './f1.js';

/** Clip-level F1, averaged over the classes that `truth` has. `clipScores` is [clips][classes]. */
export function taggingMacroF1(truth: string[][], classes: string[], clipScores: ArrayLike<number>[]): number {
  if (truth.length !== clipScores.length || clipScores.some((scores) => scores.length !== classes.length)) {
    throw new Error(`Expected scores for ${truth.length} clips and ${classes.length} classes`);
  }
  const tallies = [...new Set(truth.flat())].sort().map((label) => {
    const column = classes.indexOf(label);
    const tally = { hits: 0, errors: 0 };
    for (const [clip, labels] of truth.entries()) {
      const tagged = column >= 0 && clipScores[clip][column] > DECISION_THRESHOLD;
      if (tagged !== labels.includes(label)) tally.errors++;
      else if (tagged) tally.hits++;
    }
    return tally;
  });
  return averageF1(tallies).macro;
}

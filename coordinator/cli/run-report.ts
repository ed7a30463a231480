import { MAIN_STAGE } from '../../shared/recipe/stages.js';
import type { RunResult, StageResult } from '../events/types.js';

const COLUMNS = ['test PSDS1', 'test PSDS2', 'tuned PSDS1', 'tuned PSDS2', 'tuning PSDS1', 'tuning PSDS2'];

const row = (name: string, cells: string[]): string => name.padEnd(7) + cells.map((cell) => cell.padStart(14)).join('');

function formatStage(result: StageResult): string {
  const { stage, steps, secondsPerStep, parameters, macs, student, use, bestStep } = result;
  const scores = (['student', 'teacher'] as const).flatMap((name) => {
    const score = result[name];
    const values = score ? [score, score.tuned!, score.tuning].flatMap(({ psds1, psds2 }) => [psds1, psds2]) : [];
    return score
      ? row(
          name,
          values.map((value) => value.toFixed(4)),
        )
      : [];
  });
  return [
    ...(stage === MAIN_STAGE ? [] : [`Stage ${stage}`]),
    `${steps} steps at ${secondsPerStep.toFixed(3)} s a step; ${parameters} parameters, ${(macs / 1e6).toFixed(1)} M MACs a clip`,
    `Scores at step ${bestStep}, on ${student.clips} of ${student.listedClips} test clips (${student.convention});`,
    '"tuned" is the test split with per-class post-processing, and "tuning" the tuning split without it:',
    row('', COLUMNS),
    ...scores,
    `Model: ${result.model} (uses the ${use})`,
    `Last weights: ${result.weightsSha256}`,
  ].join('\n');
}

export const formatResult = (result: RunResult): string =>
  [...result.stages.slice(0, -1), result].map(formatStage).join('\n\n');

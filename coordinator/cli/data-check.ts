import { checkDataset, type DataCheck } from '../../shared/data/check.js';
import { findLayout } from '../../shared/data/dataset.js';
import { parseAssignment } from '../../shared/recipe/layers.js';
import { readRecipe, stagesOf } from '../../shared/recipe/load.js';
import { columns, counted, printable } from '../../shared/text.js';
import { progressOn } from './data-progress.js';
import { Display } from './display.js';

export async function checkCommand(path: string, options: { recipe: string; set?: string[] }): Promise<DataCheck> {
  const layout = findLayout(path);
  const assignments = (options.set ?? []).map(parseAssignment);
  const { recipe } = stagesOf(readRecipe(options.recipe), layout.recipe, assignments).at(-1)!;
  const display = new Display();
  return checkDataset(layout, recipe, progressOn(display, 'Listening')).finally(() => display.close());
}

/** The commonest first, with counts where there are several. */
function formatTally(tally: Record<string, number>): string {
  const entries = Object.entries(tally).sort(([, a], [, b]) => b - a);
  return entries.map(([value, count]) => (entries.length > 1 ? `${value} (${count})` : value)).join(', ');
}

export function formatCheck({ ok, sets, used, classes, findings }: DataCheck): string {
  const setRows = sets.map(({ kind, listed, missing, unreadable, hours, sampleRates, channels, audio }) =>
    [kind, listed, missing, unreadable, hours.toFixed(2), formatTally(sampleRates), formatTally(channels), audio].map(
      String,
    ),
  );
  const classRows = classes.map(({ label, strong, events, seconds, weak, tuning, test }) =>
    [label, strong, events, seconds.toFixed(0), weak, tuning, test].map(String),
  );
  const linesOf = (level: string, title: string): string[] =>
    findings.filter((finding) => finding.level === level).map(({ message }) => printable(`${title}: ${message}`));
  const [errors, warnings] = [linesOf('error', 'Error'), linesOf('warning', 'Warning')];
  const verdict = ok
    ? `Ready to train on ${used.strong} strong, ${used.weak} weak and ${used.unlabelled} unlabelled clips, ` +
      `tune on ${used.tuning} strong and ${used.weakHeldOut} weak, and test on ${used.test}`
    : `Training would refuse this data: ${counted(errors.length, 'error')}`;
  return [
    sets.length > 0 &&
      columns([['Set', 'Listed', 'Missing', 'Unreadable', 'Hours', 'Hz', 'Channels', 'Folder'], ...setRows]),
    classes.length > 0 &&
      columns([
        ['Class', 'Strong clips', 'Events', 'Seconds', 'Weak clips', 'Tuning clips', 'Test clips'],
        ...classRows,
      ]),
    [...warnings, ...errors].join('\n'),
    `${verdict}; ${counted(warnings.length, 'warning')}.`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

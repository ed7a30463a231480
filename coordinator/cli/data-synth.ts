import { synthesise, type Synthesis, type SynthRequest } from '../../shared/data/synth/synthesise.js';
import { columns, printable } from '../../shared/text.js';
import { progressOn } from './data-progress.js';
import { Display } from './display.js';

export function synthCommand(request: SynthRequest): Promise<Synthesis> {
  const display = new Display();
  return synthesise(request, (task) => progressOn(display, task)).finally(() => display.close());
}

export function formatSynthesis({ out, classes, splits, notes }: Synthesis): string {
  const rows = Object.entries(splits).map(([split, { clips, events, recordings, backgrounds }]) =>
    [split, clips, events, recordings, backgrounds].map(String),
  );
  const lines = [
    columns([['Set', 'Clips', 'Events', 'Recordings', 'Backgrounds'], ...rows]),
    '',
    ...notes.map((note) => `Note: ${note}`),
    `Wrote ${out}, with the classes ${classes.join(', ')}`,
  ];
  return printable(lines.join('\n'));
}

// Lays out the stage tree from left to right, with a row for each stage that no other follows.
import type { StageRow } from '../api.js';

export interface Cell {
  /** The stage's place in the list, in the first row that leads through it. */
  stage?: number;
  /** It hangs from a line that comes down from an earlier row, and that line goes on to a later one. */
  fromAbove: boolean;
  goesDown: boolean;
}

export function treeRows(stages: Pick<StageRow, 'after'>[]): Cell[][] {
  const roots: number[] = [];
  const children = stages.map((): number[] => []);
  stages.forEach(({ after }, place) => (after === undefined ? roots : children[after]).push(place));
  const rows: Cell[][] = [];
  function walk(siblings: number[], lead: Cell[]): void {
    const passing = lead.map(({ goesDown }) => ({ fromAbove: false, goesDown }));
    siblings.forEach((stage, index) => {
      const joined = lead.length > 0;
      const cell = { stage, fromAbove: joined && index > 0, goesDown: joined && index < siblings.length - 1 };
      const row = [...(index === 0 ? lead : passing), cell];
      if (children[stage].length > 0) walk(children[stage], row);
      else rows.push(row);
    });
  }
  walk(roots, []);
  return rows;
}

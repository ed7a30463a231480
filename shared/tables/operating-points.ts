import { statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { listTables } from './folder.js';
import { readStrongTable, type SoundEvent } from './labels.js';

/** A system's detections at one setting. */
export interface OperatingPoint {
  name: string;
  events: Map<string, SoundEvent[]>;
  threshold?: number;
  /** A table kept beside a threshold sweep, which would change the sweep's PSDS if it counted as part of it. */
  f1Only?: boolean;
}

/** The official baseline's name for its detections at 0.5. */
const BASELINE_F1_TABLE = /^predictions_05_(student|teacher)\./i;

/** Reads a folder of tables, one an operating point, or a single table. */
export function readOperatingPoints(path: string): { points: OperatingPoint[]; unreadFiles: string[] } {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return { points: [readPoint(path)], unreadFiles: [] };
  const { tables, others } = listTables(path);
  const hasSweep = tables.some((name) => !BASELINE_F1_TABLE.test(name));
  const points = tables.map((name) => ({
    ...readPoint(join(path, name)),
    f1Only: hasSweep && BASELINE_F1_TABLE.test(name),
  }));
  return { points, unreadFiles: others };
}

function readPoint(path: string): OperatingPoint {
  const name = basename(path);
  return { name, events: readStrongTable(path), threshold: thresholdIn(name) };
}

/** The name's last decimal from 0 to 1. */
function thresholdIn(name: string): number | undefined {
  if (BASELINE_F1_TABLE.test(name)) return 0.5;
  return name
    .match(/\d+\.\d+/g)
    ?.map(Number)
    .findLast((value) => value <= 1);
}

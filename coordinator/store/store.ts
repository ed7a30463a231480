// The coordinator's only truth, beside the checkpoint files that it names.
import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import type { Device } from '../../shared/engine/devices.js';
import { InputError } from '../../shared/errors.js';
import type { Stage } from '../../shared/recipe/stages.js';
import { EVENT_VERSION, type EventBody, type RunEvent, type StageResult } from '../events/types.js';

export const STORE_FILE = 'sedfleet.db';
const FORMAT = 1;
const PAGE = 1000;

/** What a stage needs, besides a checkpoint's tensors, to go on from it. */
export interface Progress {
  step: number;
  secondsPerStep: number;
  /** Over the steps of the unfinished epoch. */
  lossSums: number[];
  best?: { step: number; objective: number };
}

export interface StageRecord extends Stage {
  dataFingerprint?: string;
  progress?: Progress;
  result?: StageResult;
}

export interface RunRecord {
  id: string;
  /** Relative to the store's folder. */
  folder: string;
  stages: StageRecord[];
  data: string;
  /** A restarted coordinator goes on with the active ones. */
  active: boolean;
  /** Fixed from the first step. */
  threads?: number;
  device?: Device['kind'];
}

export class Store extends EventEmitter<{ events: [run: string] }> {
  private readonly database: Database.Database;

  constructor(folder: string) {
    super();
    this.setMaxListeners(0);
    const path = join(folder, STORE_FILE);
    this.database = new Database(path);
    const format = this.database.pragma('user_version', { simple: true }) as number;
    if (format > FORMAT) {
      this.database.close();
      throw new InputError(`${path} has store format ${format}, which needs a newer sedfleet`);
    }
    this.database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL');
    if (format > 0) return;
    this.database.exec(`
      BEGIN;
      CREATE TABLE runs (id TEXT PRIMARY KEY, folder TEXT UNIQUE, record TEXT, published INTEGER DEFAULT 0);
      CREATE TABLE events (run TEXT, number INTEGER, json TEXT, PRIMARY KEY (run, number)) WITHOUT ROWID;
      PRAGMA user_version = ${FORMAT};
      COMMIT`);
  }

  runs(): RunRecord[] {
    return this.column<string>('SELECT record FROM runs ORDER BY rowid').map((json) => JSON.parse(json));
  }

  runIn(folder: string): RunRecord | undefined {
    return this.column<string>('SELECT record FROM runs WHERE folder = ?', folder).map((json) => JSON.parse(json))[0];
  }

  /** The record and the events that tell of its change are one transaction. */
  save(record: RunRecord, ...events: EventBody[]): void {
    const upsert =
      'INSERT INTO runs (id, folder, record) VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record';
    this.database.transaction(() => {
      this.database.prepare(upsert).run(record.id, record.folder, JSON.stringify(record));
      this.insert(record.id, events);
    })();
    this.emit('events', record.id);
  }

  append(run: string, ...events: EventBody[]): void {
    this.database.transaction(() => this.insert(run, events))();
    this.emit('events', run);
  }

  lastNumber(run: string): number {
    return this.column<number | null>('SELECT max(number) FROM events WHERE run = ?', run)[0] ?? 0;
  }

  /** The next events, a page at a time. */
  eventsAfter(run: string, number: number): RunEvent[] {
    const query = `SELECT json FROM events WHERE run = ? AND number > ? ORDER BY number LIMIT ${PAGE}`;
    return this.column<string>(query, run, number).map((json) => JSON.parse(json));
  }

  /** Those with events that NATS has not acknowledged. */
  unpublishedRuns(): string[] {
    return this.column('SELECT id FROM runs WHERE EXISTS (SELECT 1 FROM events WHERE run = id AND number > published)');
  }

  markPublished(run: string, number: number): void {
    this.database.prepare('UPDATE runs SET published = ? WHERE id = ?').run(number, run);
  }

  close(): void {
    this.database.close();
  }

  private column<Value>(query: string, ...values: unknown[]): Value[] {
    return this.database
      .prepare(query)
      .pluck()
      .all(...values) as Value[];
  }

  private insert(run: string, events: EventBody[]): void {
    const statement = this.database.prepare('INSERT INTO events VALUES (?, ?, ?)');
    let number = this.lastNumber(run);
    for (const body of events) {
      const event: RunEvent = {
        version: EVENT_VERSION,
        run,
        number: ++number,
        time: new Date().toISOString(),
        ...body,
      };
      statement.run(run, number, JSON.stringify(event));
    }
  }
}

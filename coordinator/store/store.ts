// The coordinator's only truth, beside the checkpoint files that it names.
import { EventEmitter } from 'node:events';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type Database from 'better-sqlite3';
import { syncPath } from '../../shared/storage/files.js';
import { unlessFull } from '../../shared/storage/room.js';
import { EVENT_VERSION, type EventBody, type RunEvent } from '../events/types.js';
import { Queries, Table } from './queries.js';
import { SHARED_STAGES, type RunRecord, type SharedStage, type SweepRecord, type Trial } from './records.js';
import { openDatabase } from './schema.js';

export const STORE_FILE = 'sedfleet.db';
const PAGE = 1000;
const REPLIES_KEPT = 10_000;

/** The nearest folder with a store, from this absolute path upwards. */
export function findStore(folder: string): string | undefined {
  if (existsSync(join(folder, STORE_FILE))) return folder;
  return dirname(folder) === folder ? undefined : findStore(dirname(folder));
}

/** `run` is the id of a run, a sweep or a shared stage: each has events of its own. */
export class Store extends EventEmitter<{ events: [run: string] }> {
  readonly runs: Table<RunRecord>;
  readonly sweeps: Table<SweepRecord>;
  readonly stages: Table<SharedStage>;
  private readonly database: Database.Database;
  private readonly queries: Queries;
  /** Events that a full disk turned away. They go in before any others. */
  private backlog: [run: string, events: EventBody[]][] = [];

  constructor(readonly root: string) {
    super();
    this.setMaxListeners(0);
    this.database = openDatabase(join(root, STORE_FILE));
    this.queries = new Queries(this.database);
    const unshared = `rowid IN (SELECT rowid FROM runs WHERE folder NOT GLOB '${SHARED_STAGES}/*')`;
    this.runs = new Table(this.queries, 'runs', unshared);
    this.sweeps = new Table(this.queries, 'sweeps');
    this.stages = new Table(this.queries, 'stages');
  }

  /** A change and the events that tell of it are one transaction. */
  commit(run: string, change: () => void, events: EventBody[] = []): void {
    const batches: Store['backlog'] = [...this.backlog, [run, events]];
    this.database.transaction(() => {
      change();
      for (const batch of batches) this.insert(...batch);
    })();
    this.backlog = [];
    for (const [told] of batches) this.emit('events', told);
  }

  /**
   * A commit outlasts this process at once, and a power cut once this has resolved. SQLite's own wait for the disk
   * would hold up the thread that serves the workers.
   */
  durable(): Promise<void> {
    return syncPath(join(this.root, `${STORE_FILE}-wal`));
  }

  append(run: string, ...events: EventBody[]): void {
    if (!unlessFull(() => this.commit(run, () => {}, events))) this.backlog.push([run, events]);
  }

  /** Reads that see the store at one moment, whatever another process writes meanwhile. */
  snapshot<Result>(read: () => Result): Result {
    return this.database.transaction(read)();
  }

  trials(sweep: string): Trial[] {
    return this.queries.parsed('SELECT record FROM trials WHERE sweep = ? ORDER BY number', sweep);
  }

  trial(sweep: string, number: number): Trial | undefined {
    return this.queries.parsed<Trial>('SELECT record FROM trials WHERE sweep = ? AND number = ?', sweep, number)[0];
  }

  putTrial(sweep: string, trial: Trial): void {
    this.queries.run('REPLACE INTO trials VALUES (?, ?, ?)', sweep, trial.number, JSON.stringify(trial));
  }

  clearTrials(sweep: string): void {
    this.queries.run('DELETE FROM trials WHERE sweep = ?', sweep);
  }

  replyTo(request: string): unknown {
    return this.queries.parsed('SELECT json FROM replies WHERE request = ?', request)[0];
  }

  keepReply(request: string, reply: unknown): void {
    this.queries.run('REPLACE INTO replies VALUES (?, ?)', request, JSON.stringify(reply));
    this.queries.run(`DELETE FROM replies WHERE rowid <= last_insert_rowid() - ${REPLIES_KEPT}`);
  }

  lastNumber(run: string): number {
    return this.queries.column<number | null>('SELECT max(number) FROM events WHERE run = ?', run)[0] ?? 0;
  }

  /** The next events, a page at a time. */
  eventsAfter(run: string, number: number): RunEvent[] {
    const query = `SELECT json FROM events WHERE run = ? AND number > ? ORDER BY number LIMIT ${PAGE}`;
    return this.queries.parsed(query, run, number);
  }

  /** Those with events that NATS has not acknowledged. */
  unpublishedRuns(): string[] {
    return this.queries.column(`
      SELECT id FROM (SELECT id FROM runs UNION ALL SELECT id FROM sweeps)
      WHERE (SELECT max(number) FROM events WHERE run = id) > coalesce((SELECT number FROM published WHERE run = id), 0)`);
  }

  markPublished(run: string, number: number): void {
    // It only saves work, as NATS is asked how far it got.
    unlessFull(() => this.queries.run('REPLACE INTO published VALUES (?, ?)', run, number));
  }

  close(): void {
    this.database.close();
  }

  private insert(run: string, events: EventBody[]): void {
    let number = this.lastNumber(run);
    const time = new Date().toISOString();
    for (const body of events) {
      const event: RunEvent = { version: EVENT_VERSION, run, number: ++number, time, ...body };
      this.queries.run('INSERT INTO events VALUES (?, ?, ?)', run, number, JSON.stringify(event));
    }
  }
}

import Database from 'better-sqlite3';
import { InputError } from '../../shared/errors.js';

/** Each raises the format, which is SQLite's `user_version`, by one. */
const MIGRATIONS = [
  `CREATE TABLE runs (id TEXT PRIMARY KEY, folder TEXT UNIQUE, record TEXT, published INTEGER DEFAULT 0);
   CREATE TABLE events (run TEXT, number INTEGER, json TEXT, PRIMARY KEY (run, number)) WITHOUT ROWID`,

  `CREATE TABLE sweeps (id TEXT PRIMARY KEY, folder TEXT UNIQUE, record TEXT);
   CREATE TABLE trials (sweep TEXT, number INTEGER, record TEXT, PRIMARY KEY (sweep, number));
   CREATE TABLE stages (id TEXT PRIMARY KEY, folder TEXT, record TEXT);
   CREATE TABLE replies (request TEXT UNIQUE, json TEXT);
   CREATE TABLE published (run TEXT PRIMARY KEY, number INTEGER) WITHOUT ROWID;
   INSERT INTO published SELECT id, published FROM runs;
   ALTER TABLE runs DROP COLUMN published;
   UPDATE runs SET record = json_set(json_remove(record, '$.active'), '$.state', iif(record ->> 'active', 'running', (
     SELECT json ->> 'state' FROM events WHERE run = id AND json ->> 'type' = 'run' ORDER BY number DESC LIMIT 1)))`,
];

export function openDatabase(path: string): Database.Database {
  const database = new Database(path);
  const format = (): number => database.pragma('user_version', { simple: true }) as number;
  if (format() > MIGRATIONS.length) {
    const message = `${path} has store format ${format()}, which needs a newer sedfleet`;
    database.close();
    throw new InputError(message);
  }
  database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL');
  const migrate = database.transaction(() => {
    for (const migration of MIGRATIONS.slice(format())) database.exec(migration);
    database.pragma(`user_version = ${MIGRATIONS.length}`);
  });
  if (format() < MIGRATIONS.length) migrate.immediate();
  return database;
}

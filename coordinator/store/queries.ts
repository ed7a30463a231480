import type Database from 'better-sqlite3';

/** Statements, each prepared once. */
export class Queries {
  private readonly prepared = new Map<string, Database.Statement>();

  constructor(private readonly database: Database.Database) {}

  run(query: string, ...values: unknown[]): void {
    this.statement(query).run(...values);
  }

  column<Value>(query: string, ...values: unknown[]): Value[] {
    return this.statement(query)
      .pluck()
      .all(...values) as Value[];
  }

  parsed<Value>(query: string, ...values: unknown[]): Value[] {
    return this.column<string>(query, ...values).map((json) => JSON.parse(json));
  }

  private statement(query: string): Database.Statement {
    return this.prepared.get(query) ?? this.prepared.set(query, this.database.prepare(query)).get(query)!;
  }
}

export class Table<Row extends { id: string; folder?: string }> {
  /** `listed` is the condition for the rows that `all` gives. */
  constructor(
    private readonly queries: Queries,
    private readonly name: string,
    private readonly listed = 'TRUE',
  ) {}

  all(): Row[] {
    return this.queries.parsed(`SELECT record FROM ${this.name} WHERE ${this.listed} ORDER BY rowid`);
  }

  get(id: string): Row | undefined {
    return this.queries.parsed<Row>(`SELECT record FROM ${this.name} WHERE id = ?`, id)[0];
  }

  inFolder(folder: string): Row | undefined {
    return this.queries.parsed<Row>(`SELECT record FROM ${this.name} WHERE folder = ?`, folder)[0];
  }

  put(row: Row): void {
    const upsert = `INSERT INTO ${this.name} VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record`;
    this.queries.run(upsert, row.id, row.folder ?? null, JSON.stringify(row));
  }
}

// Answers from a folder's store what a coordinator would answer, for when none is running.
import { InputError } from '../../shared/errors.js';
import type { Cursor } from '../conductor.js';
import type { RunEvent } from '../events/types.js';
import type { Steered, Target } from '../steering.js';
import { Store } from '../store/store.js';
import { filesOf, type NamedFile } from './files.js';
import { statusOf } from './report.js';
import type { Status } from './types.js';

export function readStatus(root: string, name: string): Status {
  const store = new Store(root);
  try {
    return statusOf(store, name);
  } finally {
    store.close();
  }
}

export class StoredWork {
  private readonly store: Store;

  constructor(root: string) {
    this.store = new Store(root);
  }

  async status(name = '.'): Promise<Status> {
    return statusOf(this.store, name);
  }

  files(target: Target): Promise<NamedFile[]> {
    return filesOf(this.store, target);
  }

  async *follow({ run, after }: Cursor): AsyncGenerator<RunEvent> {
    for (
      let page = this.store.eventsAfter(run, after);
      page.length > 0;
      page = this.store.eventsAfter(run, page.at(-1)!.number)
    ) {
      yield* page;
    }
  }

  async steer(): Promise<Steered[]> {
    throw new InputError(`nothing is running in ${this.store.root}; the command that began the work resumes it`);
  }

  close(): void {
    this.store.close();
  }
}

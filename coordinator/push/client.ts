import { randomUUID } from 'node:crypto';
import type { DataClient } from '../../proto/generated/sedfleet/v1/Data.js';
import { services } from '../../shared/rpc/contract.js';
import { Connection } from '../connection.js';
import type { Piece } from './contents.js';
import type { Entry } from './manifest.js';
import type { Publication } from './sets.js';

/** For one push. */
export class PushClient extends Connection<DataClient> {
  protected readonly Service = services.Data;
  /** Long, because a call that is made again sends its megabytes again. */
  protected readonly patienceMilliseconds = 120_000;
  private readonly requestId = randomUUID();

  publish(name: string, files: Entry[]): Promise<Publication> {
    return this.call((data, ...rest) => data.publish({ requestId: this.requestId, name, files }, ...rest));
  }

  send(pieces: Piece[]): Promise<unknown> {
    return this.call((data, ...rest) => data.send({ pieces }, ...rest));
  }
}

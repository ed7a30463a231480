import type { Device } from '../shared/engine/devices.js';
import type { Log } from '../shared/log.js';
import type { Fleet } from './fleet/fleet.js';
import type { Folders } from './folders.js';
import type { Store } from './store/store.js';

/** What all of a coordinator's work shares. */
export interface Services {
  store: Store;
  fleet: Fleet;
  folders: Folders;
  /** The coordinator's own, for features and for a sharded stage's update. */
  device: Device;
  /** The kind of worker that new work waits for. */
  prefer?: Device['kind'];
  log: Log;
}

import type { Methods } from '../../shared/process/serve.js';
import { Subprocess, Supervisor } from '../../shared/process/subprocess.js';

/** A process that does the dashboard's work, so that the coordinator's thread never does. It lives while it is used. */
export function onDemand<Service extends Methods>(entry: string): Supervisor<Service> {
  const launch = () =>
    new Subprocess<Service>(new URL(entry, import.meta.url), {}, { name: "the dashboard's process" });
  return new Supervisor(launch, { idleMilliseconds: 120_000 });
}

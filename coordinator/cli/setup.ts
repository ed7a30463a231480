import { findDevices, type DeviceChoice } from '../../shared/engine/devices.js';
import { prepareEngine } from '../../shared/engine/launch.js';
import { messageOf } from '../../shared/errors.js';
import { audioLibraries } from '../../shared/native/audio.js';
import { ensureNatsServer } from '../../shared/native/nats-server.js';

export async function setupCommand({ device }: { device: DeviceChoice }): Promise<void> {
  // A kind that is named need not be there: an image is built on a machine without a GPU.
  await prepareEngine(device === 'auto' ? (await findDevices(device))[0] : { kind: device, name: device });
  await audioLibraries.ensure();
  // Training works without it.
  await ensureNatsServer().catch((error) => console.error(`Going on without nats-server: ${messageOf(error)}`));
}

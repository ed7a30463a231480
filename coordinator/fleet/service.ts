import { Metadata, status } from '@grpc/grpc-js';
import { z } from 'zod';
import type { FleetHandlers } from '../../proto/generated/sedfleet/v1/Fleet.js';
import { messageOf } from '../../shared/errors.js';
import { readFeatures } from '../../shared/features/files.js';
import { whole } from '../../shared/recipe/fields.js';
import { release } from '../../shared/release.js';
import { STOPPING } from '../../shared/rpc/endpoint.js';
import type { Fleet } from './fleet.js';

const MAX_WORKERS = 4096;

const helloSchema = z.object({ device: z.enum(['cpu', 'cuda']), threads: whole(1, 1024), slots: whole(1, 16) });

export function fleetHandlers(fleet: Fleet): FleetHandlers {
  const ownRelease = release();
  return {
    Join(call) {
      const { name, device, hardware, threads, slots } = call.request;
      const refuse = (code: status, details: string): void => void call.emit('error', { code, details });
      if (call.request.release !== ownRelease) {
        const details = `it runs release ${ownRelease}, and this worker runs ${call.request.release.slice(0, 64)}`;
        return refuse(status.FAILED_PRECONDITION, details);
      }
      if (!helloSchema.safeParse(call.request).success) {
        return refuse(
          status.INVALID_ARGUMENT,
          'a worker has a cpu or cuda device, 1 to 1024 threads and 1 to 16 slots',
        );
      }
      if (fleet.members.length >= MAX_WORKERS) {
        return refuse(status.RESOURCE_EXHAUSTED, `it has ${MAX_WORKERS} workers`);
      }
      call.sendMetadata(new Metadata());
      const info = { name: name.slice(0, 256), device, hardware: hardware.slice(0, 256), threads };
      const leave = fleet.join(info, slots, (order) => call.write(order));
      const dismiss = (): void => refuse(status.UNAVAILABLE, STOPPING);
      fleet.on('closed', dismiss);
      call.on('cancelled', () => [fleet.off('closed', dismiss), leave()]);
    },
    FetchFeatures({ request }, done) {
      try {
        done(null, { data: readFeatures(request.hash) });
      } catch (error) {
        done({ code: status.NOT_FOUND, details: messageOf(error) });
      }
    },
    ReportProgress({ request }, done) {
      fleet.progress(request.task, request.steps);
      done(null, {});
    },
    ReportResult({ request }, done) {
      fleet.result({ ...request, failure: request.failure.slice(0, 4096) });
      done(null, {});
    },
  };
}

import { Metadata, status } from '@grpc/grpc-js';
import type { FleetHandlers } from '../../proto/generated/sedfleet/v1/Fleet.js';
import { messageOf } from '../../shared/errors.js';
import { readFeatures } from '../../shared/features/files.js';
import { release } from '../../shared/release.js';
import type { Fleet } from './fleet.js';

export function fleetHandlers(fleet: Fleet): FleetHandlers {
  const ownRelease = release();
  return {
    Join(call) {
      const { name, device, hardware, threads } = call.request;
      if (call.request.release !== ownRelease) {
        const details = `it runs release ${ownRelease}, and this worker runs ${call.request.release.slice(0, 64)}`;
        return void call.emit('error', { code: status.FAILED_PRECONDITION, details });
      }
      call.sendMetadata(new Metadata());
      const leave = fleet.join(
        { name: name.slice(0, 256), device, hardware: hardware.slice(0, 256), threads },
        (task) => call.write(task),
      );
      call.on('cancelled', leave);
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
      // The worker waits for this before it takes its next task.
      done(null, {});
      fleet.result(request);
    },
  };
}

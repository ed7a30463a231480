import { Metadata, status } from '@grpc/grpc-js';
import { z } from 'zod';
import type { FleetHandlers } from '../../proto/generated/sedfleet/v1/Fleet.js';
import { messageOf } from '../../shared/util/errors.js';
import { RANGE_BYTES, readFeatures } from '../../shared/features/files.js';
import { whole } from '../../shared/recipe/schema.js';
import { release } from '../../shared/util/release.js';
import { STOPPING } from '../../shared/rpc/endpoint.js';
import type { ReportPart__Output as ReportPart } from '../../proto/generated/sedfleet/v1/ReportPart.js';
import { BlobReader, chunksOf, type Blobs } from '../../shared/rpc/blobs.js';
import type { Fleet } from '../fleet/fleet.js';
import type { Report } from '../fleet/task.js';

const MAX_WORKERS = 4096;

const helloSchema = z.object({ device: z.enum(['cpu', 'cuda']), threads: whole(1, 1024), lanes: whole(1, 16) });

/** A report that is cut short is thrown away whole. */
async function readReport(parts: AsyncIterable<ReportPart>, fleet: Fleet): Promise<[Report, Blobs]> {
  let report: Report | undefined;
  let reader: BlobReader | undefined;
  for await (const part of parts) {
    if (reader && part.data) reader.add(part.data);
    else if (!reader && part.report) {
      reader = new BlobReader((report = part.report).blobs);
      fleet.expect(report);
    } else throw new Error('a report comes first, and then its blobs');
  }
  if (!report || !reader!.isWhole) throw new Error('the report was cut short');
  if (report.end) report.end.failure = report.end.failure.slice(0, 4096);
  return [report, reader!.blobs];
}

export function fleetHandlers(fleet: Fleet): FleetHandlers {
  const ownRelease = release();
  return {
    Join(call) {
      const { name, device, hardware, threads, lanes } = call.request;
      const refuse = (code: status, details: string): void => void call.emit('error', { code, details });
      if (call.request.release !== ownRelease) {
        const details = `it runs release ${ownRelease}, and this worker runs ${call.request.release.slice(0, 64)}`;
        return refuse(status.FAILED_PRECONDITION, details);
      }
      if (!helloSchema.safeParse(call.request).success) {
        return refuse(
          status.INVALID_ARGUMENT,
          'a worker has a cpu or cuda device, 1 to 1024 threads and 1 to 16 lanes',
        );
      }
      if (fleet.workers.length >= MAX_WORKERS) {
        return refuse(status.RESOURCE_EXHAUSTED, `it has ${MAX_WORKERS} workers`);
      }
      call.sendMetadata(new Metadata());
      const hardwareClass = call.request.hardwareClass.slice(0, 256);
      const info = { name: name.slice(0, 256), device, hardware: hardware.slice(0, 256), hardwareClass, threads };
      const seat = { machine: call.request.machine.slice(0, 256), gpu: call.request.gpu.slice(0, 256) };
      const leave = fleet.join(
        info,
        lanes,
        (order, blobs = {}) => {
          call.write(order);
          for (const data of chunksOf(blobs)) call.write({ data });
        },
        seat,
      );
      const dismiss = (): void => refuse(status.UNAVAILABLE, STOPPING);
      fleet.on('closed', dismiss);
      call.on('cancelled', () => [fleet.off('closed', dismiss), leave()]);
    },
    FetchFeatures(call) {
      try {
        const { hash, offset } = call.request;
        for (const data of chunksOf({ features: readFeatures(hash, offset, RANGE_BYTES) })) call.write({ data });
        call.end();
      } catch (error) {
        call.emit('error', { code: status.NOT_FOUND, details: messageOf(error) });
      }
    },
    SendReport(call, done) {
      readReport(call, fleet).then(
        async ([report, blobs]) => done(null, await fleet.report(report, blobs)),
        (error) => done({ code: status.INVALID_ARGUMENT, details: messageOf(error) }),
      );
    },
  };
}

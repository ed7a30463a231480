import { once } from 'node:events';
import { status, type handleServerStreamingCall, type handleUnaryCall, type StatusObject } from '@grpc/grpc-js';
import { z } from 'zod';
import type { ControlHandlers } from '../../proto/generated/sedfleet/v1/Control.js';
import type { Submission__Output as SubmissionMessage } from '../../proto/generated/sedfleet/v1/Submission.js';
import { InputError, messageOf } from '../../shared/util/errors.js';
import { checkSize } from '../../shared/recipe/layers.js';
import { check } from '../../shared/recipe/stages.js';
import { Stopping } from '../jobs/supervisor.js';
import type { Coordinator } from './coordinator.js';
import { Replies } from './replies.js';
import { runSettingsSchema } from '../jobs/runs.js';
import { type Submission } from '../jobs/submission.js';
import { fleetHistory } from '../reports/fleet.js';
import { filesOf } from '../reports/status.js';
import { steer } from '../jobs/steering.js';
import { planSweep } from '../sweep/plan.js';
import { sweepSettingsSchema } from '../sweep/spec.js';

const MAX_SETTINGS_BYTES = 2 ** 22;
const CHUNK_BYTES = 2 ** 20;

const statusFor = (error: unknown): Partial<StatusObject> => ({
  code:
    error instanceof InputError
      ? status.INVALID_ARGUMENT
      : error instanceof Stopping
        ? status.UNAVAILABLE
        : status.INTERNAL,
  // It travels in a header.
  details: messageOf(error).slice(0, 2000),
});

export const unaryHandler =
  <Request, Response>(answer: (request: Request) => Response | Promise<Response>): handleUnaryCall<Request, Response> =>
  async ({ request }, done) => {
    try {
      done(null, await answer(request));
    } catch (error) {
      done(statusFor(error));
    }
  };

const streamHandler =
  <Request, Response>(
    answer: (request: Request, signal: AbortSignal) => AsyncIterable<Response>,
  ): handleServerStreamingCall<Request, Response> =>
  async (call) => {
    const gone = new AbortController();
    const { signal } = gone;
    call.on('cancelled', () => gone.abort());
    try {
      for await (const message of answer(call.request, signal)) {
        if (!call.write(message)) await once(call, 'drain', { signal });
      }
      call.end();
    } catch (error) {
      if (!signal.aborted) call.emit('error', statusFor(error));
    }
  };

function parseSettings(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    throw new InputError('the settings are not JSON');
  }
}

function submissionOf<Settings>(
  schema: z.ZodType<Settings>,
  { settings, data, out, threads, mixedHardware, sharding }: SubmissionMessage,
): Submission<Settings> {
  if (Buffer.byteLength(settings) > MAX_SETTINGS_BYTES) throw new InputError('the settings may be 4 MiB at most');
  if (threads > 1024) throw new InputError('--threads may be 1024 at most');
  const parsed = parseSettings(settings);
  checkSize(parsed, 'the request');
  return {
    settings: check(schema, parsed, 'the request'),
    data,
    out,
    threads: threads || undefined,
    mixedHardware,
    sharding: (sharding || undefined) as Submission<Settings>['sharding'],
  };
}

const asJson = (value: unknown): { json: string } => ({ json: JSON.stringify(value) });

export function controlHandlers(coordinator: Omit<Coordinator, 'close' | 'socket' | 'address'>): ControlHandlers {
  const { store, supervisor, runs, sweeps } = coordinator;
  const replies = new Replies(store);

  return {
    SubmitRun: unaryHandler((request) =>
      replies.once(request.requestId, () => runs.receive(submissionOf(runSettingsSchema, request))),
    ),
    SubmitSweep: unaryHandler((request) =>
      replies.once(request.requestId, async () => {
        const submission = submissionOf(sweepSettingsSchema, request);
        return sweeps.submit(submission, await sweeps.resolve(submission));
      }),
    ),
    PlanSweep: unaryHandler(async (request) =>
      asJson(await planSweep(await sweeps.resolve(submissionOf(sweepSettingsSchema, request)))),
    ),
    GetStatus: unaryHandler(({ name }) => asJson(coordinator.status(name))),
    GetFleet: unaryHandler(({ busySeconds }) => asJson(fleetHistory(coordinator, busySeconds))),
    Steer: unaryHandler(({ requestId, target, action }) => {
      const chosen = check(z.enum(['pause', 'resume', 'cancel']), action, 'the action');
      if (!target) throw new InputError('name the job to steer');
      return replies.once(requestId, async () => asJson(await steer(coordinator, target, chosen)));
    }),
    Follow: streamHandler(async function* ({ cursor, wait }, signal) {
      if (!cursor) throw new InputError('name the job to follow');
      for await (const event of coordinator.follow(cursor, wait, signal)) yield asJson(event);
      if (wait) supervisor.requireNoSuccessor(cursor.run);
    }),
    Fetch: streamHandler(async function* (target) {
      for (const [file, content] of await filesOf(store, target, supervisor.isActive)) {
        for (let at = 0; at < content.length; at += CHUNK_BYTES) {
          yield { file, data: content.subarray(at, at + CHUNK_BYTES) };
        }
      }
    }),
  };
}

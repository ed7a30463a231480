import { once } from 'node:events';
import { status, type handleServerStreamingCall, type handleUnaryCall, type StatusObject } from '@grpc/grpc-js';
import { z } from 'zod';
import type { ControlHandlers } from '../proto/generated/sedfleet/v1/Control.js';
import type { Submission__Output as SubmissionMessage } from '../proto/generated/sedfleet/v1/Submission.js';
import { InputError, messageOf } from '../shared/errors.js';
import { check } from '../shared/recipe/stages.js';
import { isDiskFull } from '../shared/storage/room.js';
import type { Coordinator } from './coordinator.js';
import { runSettingsSchema, type Submission } from './requests.js';
import { filesOf } from './status/files.js';
import { steer } from './steering.js';
import { planSweep } from './sweep/plan.js';
import { sweepSettingsSchema } from './sweep/spec.js';
import { resolveSweep } from './sweep/sweeps.js';

const MAX_SETTINGS_BYTES = 2 ** 22;
const CHUNK_BYTES = 2 ** 20;

const statusFor = (error: unknown): Partial<StatusObject> => ({
  code: error instanceof InputError ? status.INVALID_ARGUMENT : status.INTERNAL,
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
      for await (const message of answer(call.request, signal))
        if (!call.write(message)) await once(call, 'drain', { signal });
      call.end();
    } catch (error) {
      if (!signal.aborted) call.emit('error', statusFor(error));
    }
  };

function submissionOf<Settings>(
  schema: z.ZodType<Settings>,
  { settings, data, out, threads }: SubmissionMessage,
): Submission<Settings> {
  if (Buffer.byteLength(settings) > MAX_SETTINGS_BYTES) throw new InputError('the settings may be 4 MiB at most');
  if (threads > 1024) throw new InputError('--threads may be 1024 at most');
  return { settings: check(schema, JSON.parse(settings), 'the request'), data, out, threads: threads || undefined };
}

const asJson = (value: unknown): { json: string } => ({ json: JSON.stringify(value) });

export function controlHandlers(coordinator: Omit<Coordinator, 'close' | 'socket' | 'address'>): ControlHandlers {
  const { store, conductor, runs, sweeps, folders } = coordinator;
  const unanswered = new Map<string, Promise<unknown>>();

  /** A request that comes again, however late and whatever has happened since, gets its first reply. */
  async function onlyOnce<Reply>(id: string, act: () => Reply | Promise<Reply>): Promise<Reply> {
    if (!/^[\w-]{8,64}$/.test(id)) throw new InputError('a request_id is 8 to 64 letters, digits, - or _');
    const known = unanswered.get(id) ?? store.replyTo(id);
    if (known) return known as Reply;
    const reply = (async () => act())();
    unanswered.set(id, reply);
    try {
      store.keepReply(id, await reply);
    } catch (error) {
      // On a full disk the reply stays in memory.
      if (isDiskFull(error)) return reply;
      unanswered.delete(id);
      throw error;
    }
    unanswered.delete(id);
    return reply;
  }

  return {
    SubmitRun: unaryHandler((request) =>
      onlyOnce(request.requestId, () => runs.submit(submissionOf(runSettingsSchema, request))),
    ),
    SubmitSweep: unaryHandler((request) =>
      onlyOnce(request.requestId, () => sweeps.submit(submissionOf(sweepSettingsSchema, request))),
    ),
    PlanSweep: unaryHandler(async (request) =>
      asJson(await planSweep(resolveSweep(submissionOf(sweepSettingsSchema, request), folders))),
    ),
    GetStatus: unaryHandler(({ name }) => asJson(coordinator.status(name))),
    Steer: unaryHandler(({ requestId, target, action }) => {
      const chosen = check(z.enum(['pause', 'resume', 'cancel']), action, 'the action');
      if (!target) throw new InputError('name the work to steer');
      return onlyOnce(requestId, async () => asJson(await steer(coordinator, target, chosen)));
    }),
    Follow: streamHandler(async function* ({ cursor, wait }, signal) {
      if (!cursor) throw new InputError('name the work to follow');
      for await (const event of coordinator.follow(cursor, wait, signal)) yield asJson(event);
    }),
    Fetch: streamHandler(async function* (target) {
      for (const [file, content] of await filesOf(store, target, (id) => Boolean(conductor.cursorOf(id)))) {
        for (let at = 0; at < content.length; at += CHUNK_BYTES)
          yield { file, data: content.subarray(at, at + CHUNK_BYTES) };
      }
    }),
  };
}

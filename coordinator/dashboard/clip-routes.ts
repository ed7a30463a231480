// The routes for a model's held-out clips.
import { Hono, type Context } from 'hono';
import type { Split } from './clip-api.js';
import type { ClipService } from './clip-process.js';
import { onDemand } from './on-demand.js';
import type { Scope } from './subjects.js';

const CLIPS = '/jobs/:job{[0-9a-f]+}/:trial{[0-9]+}/clips/:split{(?:test|tuning)}';
const CLIP = `${CLIPS}/:clip{[0-9]+}`;

export function clipRoutes(scope: () => Scope): { routes: Hono; close(): void } {
  // Apart from the store's reader, so that curves go on while a model is loading.
  const clips = onDemand<ClipService>('clip-process.js');

  function asked({ req }: Context) {
    const { job, trial, split, clip } = req.param();
    return { scope: scope(), job, trial: Number(trial), split: split as Split, clip: Number(clip) };
  }

  const routes = new Hono()
    .get(CLIPS, async (context) => context.json(await clips.call('list', asked(context))))
    .get(CLIP, async (context) => context.json(await clips.call('view', asked(context))))
    .get(`${CLIP}/audio`, async (context) =>
      context.body(new Uint8Array(await clips.call('audio', asked(context))), 200, { 'Content-Type': 'audio/wav' }),
    );
  return { routes, close: () => clips.close() };
}

// The routes for a model's held-out clips.
import { Hono, type Context } from 'hono';
import { z } from 'zod';
import { InputError } from '../../shared/util/errors.js';
import type { Split } from './clip-api.js';
import type { ClipService } from './clip-process.js';
import { onDemand } from './on-demand.js';
import type { SplitService } from './split-process.js';
import type { Scope } from './subjects.js';

const SPLIT = '/jobs/:job{[0-9a-f]+}/:trial{[0-9]+}/clips/:split{(?:test|tuning)}';
const MOST_COLUMNS = 4096;

const seconds = z.coerce.number().min(0).max(1e9);
const CLIP = z.object({ name: z.string() });
const AUDIO = CLIP.extend({ onset: seconds.default(0) });
const PICTURE = CLIP.extend({
  onset: seconds,
  offset: seconds,
  columns: z.coerce.number().int().min(1).max(MOST_COLUMNS),
}).refine(({ onset, offset }) => offset > onset, { path: ['offset'] });
const STEP = CLIP.extend({
  by: z.coerce.number().pipe(z.literal([1, -1])),
  place: z.coerce.number().int().min(0).optional(),
  time: seconds.default(0),
  label: z.string().optional(),
  kind: z.enum(['miss', 'false alarm']).optional(),
  during: z.string().optional(),
});

export function clipRoutes(scope: () => Scope): { routes: Hono; close(): void } {
  // Apart from each other and from the store's reader, so that a clip opens while a split is scored.
  const clips = onDemand<ClipService>('clip-process.js');
  const splits = onDemand<SplitService>('split-process.js');

  function asked<Query>({ req }: Context, schema: z.ZodType<Query>) {
    const { job, trial, split } = req.param();
    const { data, error } = schema.safeParse(req.query());
    if (error) throw new InputError(`the request's ${error.issues[0].path.join()} is missing or out of range`);
    return { ...data, scope: scope(), job, trial: Number(trial), split: split as Split };
  }
  const typed = (context: Context, type: string, body: string | Uint8Array<ArrayBuffer>) =>
    context.body(body, 200, { 'Content-Type': type });

  const routes = new Hono()
    .basePath(SPLIT)
    .get('/', async (context) => context.json(await splits.call('status', asked(context, z.object()))))
    .get('/report', async (context) =>
      typed(context, 'application/json', await splits.call('report', asked(context, z.object()))),
    )
    .get('/clip', async (context) => context.json(await clips.call('view', asked(context, CLIP))))
    .get('/picture', async (context) =>
      typed(context, 'application/json', await clips.call('picture', asked(context, PICTURE))),
    )
    .get('/step', async (context) => context.json(await clips.call('step', asked(context, STEP))))
    .get('/audio', async (context) =>
      typed(context, 'audio/wav', new Uint8Array(await clips.call('audio', asked(context, AUDIO)))),
    );
  return { routes, close: () => [clips, splits].forEach((child) => child.close()) };
}

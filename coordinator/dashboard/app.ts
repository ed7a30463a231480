// The dashboard's routes. All of them only read.
import { readFile } from 'node:fs/promises';
import type { RequestListener } from 'node:http';
import { getRequestListener, type HttpBindings } from '@hono/node-server';
import { Hono, type Context } from 'hono';
import { compress } from 'hono/compress';
import { etag } from 'hono/etag';
import { getMimeType } from 'hono/utils/mime';
import { InputError, messageOf } from '../../shared/util/errors.js';
import { shellWord } from '../../shared/util/text.js';
import type { FleetHistory } from '../reports/fleet.js';
import type { FleetView, Pulse, Task } from './api.js';
import { ASSETS, HTML, IMPORT_MAP_HASH } from './assets.js';
import type { Audience } from './audience.js';
import { clipRoutes } from './clip-routes.js';
import { onlyHosts, onlyWith, pagePolicy, viewingKey, type Tokens } from './guards.js';
import { onDemand } from './on-demand.js';
import type { ReadingService } from './reading-process.js';
import type { Scope } from './subjects.js';

export interface Shown extends Omit<Scope, 'inUse'> {
  /** What `sedfleet dashboard` takes to show the same. */
  folder?: string;
  inUse(): boolean;
  silentSince?(): number | undefined;
  fleet(busySeconds?: number): Promise<FleetHistory | null>;
}

export interface App {
  listener: RequestListener;
  close(): void;
}

const JOB = '/jobs/:job{[0-9a-f]+}';
const SUBJECT = `${JOB}/:trial{[0-9]+}`;

/** What a job waits with, unless some worker is at work on it. */
function heldUp(fleet: FleetHistory | null, job: string): Task[] {
  const isOwn = ({ owner }: Task): boolean => owner === job;
  if (!fleet || fleet.workers.some(({ tasks }) => tasks.some(isOwn))) return [];
  return fleet.waiting.filter((task) => isOwn(task) && !task.underWay);
}

export function createApp(shown: Shown, tokens: Tokens, hosts: string[], audience: Audience): App {
  const { root, name, confined, folder } = shown;
  const reopen = folder && `sedfleet dashboard ${shellWord(folder)}`;
  const scope = (): Scope => ({ root, name, confined, inUse: shown.inUse() });
  const reading = onDemand<ReadingService>('reading-process.js');
  const clips = clipRoutes(scope);

  function asked({ req }: Context) {
    const { job, trial } = req.param();
    return { scope: scope(), job, trial: Number(trial) };
  }
  const json = async (context: Context, text: Promise<string>) =>
    context.body(await text, 200, { 'Content-Type': 'application/json' });

  const api = new Hono<{ Bindings: HttpBindings }>()
    .use(onlyWith(tokens))
    .get('/key', (context) => context.json({ key: viewingKey(tokens.token) }))
    .get('/pulse', (context) => {
      const { page = '', leaving } = context.req.query();
      // Only once it has this answer, as the server may close as soon as the page is forgotten.
      if (leaving) context.env.outgoing.once('close', () => audience.forget(page));
      else audience.hear(page);
      return context.json({ ending: audience.ending, reopen, silentSince: shown.silentSince?.() } satisfies Pulse);
    })
    .get('/fleet', async (context) => {
      const fleet = await shown.fleet(Number(context.req.query('seconds')) || undefined);
      const busy = fleet?.busy && { ...fleet.busy, at: Date.now() };
      return context.json({ fleet: fleet && { ...fleet, busy } } satisfies FleetView);
    })
    .get('/jobs', (context) => json(context, reading.call('overview', asked(context))))
    .get(JOB, (context) => json(context, reading.call('sweep', asked(context))))
    .get(`${JOB}/waiting`, async (context) => context.json(heldUp(await shown.fleet(), asked(context).job)))
    .get(`${JOB}/curves`, (context) => {
      const trials = (context.req.query('trials') ?? '0').split(',').map(Number);
      return json(context, reading.call('curves', { ...asked(context), trials }));
    })
    .get(SUBJECT, (context) => json(context, reading.call('subject', asked(context))))
    .route('/', clips.routes);

  const app = new Hono()
    .use(pagePolicy(IMPORT_MAP_HASH), onlyHosts(hosts), compress(), etag())
    .use(async (context, next) => {
      context.header('Cache-Control', context.req.path.startsWith('/api/') ? 'no-store' : 'no-cache');
      await next();
    })
    .get('/', (context) => context.html(HTML))
    .get('/assets/:name{.+}', async (context) => {
      const path = ASSETS.get(context.req.param('name'));
      if (!path) return context.notFound();
      return context.body(await readFile(path, 'utf8'), 200, { 'Content-Type': getMimeType(path)! });
    })
    .route('/api', api)
    .onError((error, context) => context.json({ error: messageOf(error) }, error instanceof InputError ? 404 : 500));

  return {
    listener: getRequestListener(app.fetch, { overrideGlobalObjects: false }),
    close: () => [reading, clips].forEach((child) => child.close()),
  };
}

// The dashboard's routes. All of them only read.
import { readFile } from 'node:fs/promises';
import type { RequestListener } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { Hono, type Context } from 'hono';
import { compress } from 'hono/compress';
import { etag } from 'hono/etag';
import { getMimeType } from 'hono/utils/mime';
import type { Methods } from '../../shared/process/serve.js';
import { Subprocess, Supervisor } from '../../shared/process/subprocess.js';
import { InputError, messageOf } from '../../shared/util/errors.js';
import type { FleetReport } from '../reports/fleet.js';
import type { FleetView } from './api.js';
import type { Split } from './clip-api.js';
import { ASSETS, HTML, IMPORT_MAP_HASH } from './assets.js';
import type { ClipService } from './clip-process.js';
import { onlyHosts, onlyWith, pagePolicy, viewingKey } from './guards.js';
import type { ReadingService } from './reading-process.js';
import type { Scope } from './subjects.js';

/** A process that does the dashboard's work, so that the coordinator's thread never does. It lives while it is used. */
function onDemand<Service extends Methods>(entry: string): Supervisor<Service> {
  const launch = () =>
    new Subprocess<Service>(new URL(entry, import.meta.url), {}, { name: "the dashboard's process" });
  return new Supervisor(launch, { idleMilliseconds: 120_000 });
}

export interface Shown extends Omit<Scope, 'inUse'> {
  inUse(): boolean;
  fleet(): Promise<FleetReport | null>;
}

export interface App {
  listener: RequestListener;
  close(): void;
}

const JOB = '/jobs/:job{[0-9a-f]+}';
const SUBJECT = `${JOB}/:trial{[0-9]+}`;
const CLIPS = `${SUBJECT}/clips/:split{(?:test|tuning)}`;
const CLIP = `${CLIPS}/:clip{[0-9]+}`;

export function createApp(shown: Shown, { token, hosts }: { token: string; hosts: string[] }): App {
  const { root, name, confined } = shown;
  // Two, so that curves go on while a model is loading.
  const reading = onDemand<ReadingService>('reading-process.js');
  const clips = onDemand<ClipService>('clip-process.js');

  function asked({ req }: Context) {
    const { job, trial, split, clip } = req.param();
    const scope: Scope = { root, name, confined, inUse: shown.inUse() };
    return { scope, job, trial: Number(trial), split: split as Split, clip: Number(clip) };
  }
  const json = async (context: Context, text: Promise<string>) =>
    context.body(await text, 200, { 'Content-Type': 'application/json' });

  const api = new Hono()
    .use(onlyWith(token))
    .get('/key', (context) => context.json({ key: viewingKey(token) }))
    .get('/fleet', async (context) => context.json({ fleet: await shown.fleet() } satisfies FleetView))
    .get('/jobs', (context) => json(context, reading.call('overview', asked(context))))
    .get(JOB, (context) => json(context, reading.call('sweep', asked(context))))
    .get(`${JOB}/curves`, (context) => {
      const trials = (context.req.query('trials') ?? '0').split(',').map(Number);
      return json(context, reading.call('curves', { ...asked(context), trials }));
    })
    .get(SUBJECT, (context) => json(context, reading.call('subject', asked(context))))
    .get(CLIPS, async (context) => context.json(await clips.call('list', asked(context))))
    .get(CLIP, async (context) => context.json(await clips.call('view', asked(context))))
    .get(`${CLIP}/audio`, async (context) =>
      context.body(new Uint8Array(await clips.call('audio', asked(context))), 200, { 'Content-Type': 'audio/wav' }),
    );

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

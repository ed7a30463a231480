import type { Losses } from '../events/types.js';
import type { WorkerNews } from '../fleet/members.js';
import type { Params } from '../search/space.js';

const BAR_WIDTH = 24;

export function formatDuration(seconds: number): string {
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${minutes > 0 ? `${minutes} min ` : ''}${Math.floor(seconds % 60)} s`;
}

export const bar = (share: number): string => '█'.repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');

export const formatValues = (values: Losses): string =>
  Object.entries(values)
    .map(([name, value]) => `${name} ${value.toFixed(4)}`)
    .join('  ');

export const formatWorker = ({ name, hardware, state, reason }: WorkerNews): string =>
  `${name} (${hardware}) ${state}${reason ? `: ${reason}` : ''}`;

/** A local run's folder is the store's own. */
export const formatWork = (folder: string, id: string): string => (folder === '.' ? id : `${folder} (${id})`);

export const formatParam = (value: unknown): string =>
  typeof value === 'string' ? value.replaceAll('\n', ' ') : (JSON.stringify(value) ?? '');

export const formatParams = (params: Params): string =>
  Object.entries(params)
    .map(([name, value]) => `${name}=${formatParam(value)}`)
    .join('  ');

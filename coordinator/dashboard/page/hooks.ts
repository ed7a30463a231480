// The page's state: the server's answers, and sizes.
import type { RefObject } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { change, connection, Ended, type Connection } from './connection.js';
import { ask, Refused } from './session.js';

const POLL_MILLISECONDS = { least: 1500, most: 15_000 };
/** A slow answer is asked for less often, so that a huge sweep does not keep the server busy. */
const REST_FACTOR = 4;

export interface Answer<Value> {
  value?: Value;
  error?: string;
  /** `value` is for an earlier path. */
  stale?: boolean;
}

/** What a command said as it ended, by the path. */
const lastWords = new Map<string, unknown>();

/**
 * Asks again whenever `revision` changes, and all the time if it is `live`. An outage is no `error`: the page as a whole
 * reports it, and the answer comes when it is over.
 */
export function useApi<Value>(path: string | undefined, revision?: number | 'live'): Answer<Value> {
  const [answer, setAnswer] = useState<Answer<Value> & { path?: string }>({});
  const { round } = useConnection();
  // A plain effect waits for a frame, which a hidden tab does not get.
  useLayoutEffect(() => {
    if (path === undefined) return;
    const leaving = new AbortController();
    const { signal } = leaving;
    let [timer, tag] = [0, ''];

    function recall(): void {
      setAnswer({ path, value: lastWords.get(path!) as Value });
      if (lastWords.has(path!)) return;
      change({ missing: connection.missing + 1 });
      signal.addEventListener('abort', () => change({ missing: connection.missing - 1 }));
    }

    /** Says whether to ask again. */
    async function read(): Promise<boolean> {
      try {
        const response = await ask(path!, { signal, headers: { 'If-None-Match': tag } });
        if (response.status === 304) return revision === 'live';
        const value = await response.json();
        signal.throwIfAborted();
        tag = response.headers.get('ETag') ?? '';
        if (connection.state === 'ending') lastWords.set(path!, value);
        setAnswer({ path, value });
        return revision === 'live';
      } catch (error) {
        if (signal.aborted) return false;
        tag = '';
        const { message } = error as Error;
        if (error instanceof Ended) recall();
        else setAnswer((last) => ({ path, value: last.path === path ? last.value : undefined, error: message }));
        return revision === 'live' || (error instanceof Refused && error.status >= 500);
      }
    }

    async function poll(): Promise<void> {
      const started = performance.now();
      if (!(await read()) || signal.aborted || connection.state !== 'live') return;
      const { least, most } = POLL_MILLISECONDS;
      timer = setTimeout(pollInSight, Math.min(most, Math.max(least, REST_FACTOR * (performance.now() - started))));
    }

    function pollInSight(): void {
      if (document.hidden) document.addEventListener('visibilitychange', poll, { once: true, signal });
      else void poll();
    }

    void poll();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [path, revision, round]);
  return answer.path === path ? answer : { value: answer.value, stale: true };
}

export function useConnection(): Connection {
  useWindowEvent('connection');
  return connection;
}

/** Renders again at each such event of the window. */
export function useWindowEvent(name: string): void {
  const [, setCount] = useState(0);
  useLayoutEffect(() => {
    const bump = (): void => setCount((count) => count + 1);
    addEventListener(name, bump);
    return () => removeEventListener(name, bump);
  }, [name]);
}

export function useWidth(): [RefObject<HTMLDivElement | null>, number] {
  const ref = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setWidth(Math.floor(contentRect.width)));
    observer.observe(ref.current!);
    return () => observer.disconnect();
  }, []);
  return [ref, width];
}

/** More than any list shows at once. */
const ROWS_RENDERED = 40;

export interface Rows<Row> {
  onScroll(event: Event): void;
  shown: Row[];
  first: number;
  /** The heights of the rows that are left out. */
  above: number;
  below: number;
}

/** The part of a long list that is in sight. */
export function useRows<Row>(rows: Row[], height: number): Rows<Row> {
  const [top, setTop] = useState(0);
  const first = Math.max(0, Math.min(top - 6, rows.length - ROWS_RENDERED));
  const shown = rows.slice(first, first + ROWS_RENDERED);
  return {
    onScroll: ({ currentTarget }) => setTop(Math.floor((currentTarget as Element).scrollTop / height)),
    shown,
    first,
    above: first * height,
    below: (rows.length - first - shown.length) * height,
  };
}

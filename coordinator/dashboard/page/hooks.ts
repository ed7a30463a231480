// The page's state: the server's answers, and sizes.
import type { RefObject } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { ask } from './session.js';

const POLL_MILLISECONDS = 1500;
/** A slow answer is asked for less often, so that a huge sweep does not keep the server busy. */
const REST_FACTOR = 4;

export interface Answer<Value> {
  value?: Value;
  error?: string;
  /** `value` is for an earlier path. */
  stale?: boolean;
}

/** Asks again whenever `revision` changes, and all the time if it is `live`. */
export function useApi<Value>(path: string | undefined, revision?: number | 'live'): Answer<Value> {
  const [answer, setAnswer] = useState<Answer<Value> & { path?: string }>({});
  useEffect(() => {
    if (path === undefined) return;
    const leaving = new AbortController();
    let [timer, tag] = [0, ''];
    async function poll(): Promise<void> {
      const started = performance.now();
      if (!document.hidden || !tag) {
        try {
          const response = await ask(path!, { signal: leaving.signal, headers: { 'If-None-Match': tag } });
          tag = response.headers.get('ETag') ?? '';
          if (response.status !== 304) setAnswer({ path, value: await response.json() });
        } catch (error) {
          if (leaving.signal.aborted) return;
          tag = '';
          const { message } = error as Error;
          setAnswer((last) => ({ path, value: last.path === path ? last.value : undefined, error: message }));
        }
      }
      if (revision !== 'live' || leaving.signal.aborted) return;
      timer = setTimeout(poll, Math.max(POLL_MILLISECONDS, REST_FACTOR * (performance.now() - started)));
    }
    void poll();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [path, revision]);
  return answer.path === path ? answer : { value: answer.value, stale: true };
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

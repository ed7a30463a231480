import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { currentRoute, setRoute, useRoute } from './address.js';

const SETTLE_MILLISECONDS = 150;

/**
 * A name in the address that changes at each key or move. It gives the newest value and the one in the address, which
 * is written after a pause, as browsers limit how often that may be.
 */
export function useSettled(name: string): { now?: string; settled?: string; set(value?: string): void } {
  const settled = useRoute()[name];
  const draft = useRef<{ value?: string; timer: number }>(undefined);
  const [, render] = useState({});

  function drop(): void {
    clearTimeout(draft.current?.timer);
    draft.current = undefined;
  }
  function write(): void {
    const { current } = draft;
    drop();
    if (current) setRoute({ [name]: current.value });
  }
  useLayoutEffect(() => {
    const leaving = new AbortController();
    // Before a click can lead elsewhere, where the value would not belong.
    addEventListener('pointerdown', write, { capture: true, signal: leaving.signal });
    addEventListener('popstate', drop, { signal: leaving.signal });
    return () => {
      leaving.abort();
      drop();
    };
  }, [name]);

  return {
    settled,
    get now() {
      return draft.current ? draft.current.value : currentRoute()[name];
    },
    set(value) {
      drop();
      draft.current = { value, timer: setTimeout(write, SETTLE_MILLISECONDS) };
      render({});
    },
  };
}

// One clip, with the controls that zoom it, play it and step through its errors.
import type { VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { ClipView, ErrorFilter, ErrorStep, MarkKind } from '../clip-api.js';
import { currentRoute } from './address.js';
import { fitted, lengthOf, moved, spanText, timeText, zoomed, zoomFrom, zoomText } from './clip-time.js';
import { counted, percent, whole } from './format.js';
import { Card, Problem } from './parts.js';
import { Player } from './player.js';
import { ask } from './session.js';
import { useSettled } from './settled.js';
import { MARKS, placed, Timeline, type Zoom } from './timeline.js';

/** An error is shown with at least this much on either side. */
const AROUND_SECONDS = 2;
const KEYED: MarkKind[] = ['found', 'miss', 'right', 'false alarm', 'unknown'];

export const withQuery = (path: string, query: Record<string, string | number | undefined>): string =>
  `${path}?${new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]])))}`;

function useZoom(clip: ClipView): Zoom {
  const text = useSettled('zoom');
  return {
    get view() {
      return zoomFrom(text.now, clip);
    },
    settled: zoomFrom(text.settled, clip),
    set: (view) => text.set(zoomText(view, clip)),
  };
}

/** The view turns over when the playhead leaves it, unless the user has moved it away. */
function Playhead({ player, zoom, clip }: { player: Player; zoom: Zoom; clip: ClipView }): VNode {
  const [, render] = useState({});
  useEffect(() => {
    if (!player.isPlaying) return;
    let last = player.time!;
    let frame = requestAnimationFrame(function follow() {
      const [{ view }, time] = [zoom, player.time!];
      const hasLeft = last <= view.offset && time > view.offset && time - last < lengthOf(view);
      if (hasLeft && lengthOf(view) >= 1) zoom.set(moved(view, lengthOf(view), clip));
      last = time;
      render({});
      frame = requestAnimationFrame(follow);
    });
    return () => cancelAnimationFrame(frame);
  }, [player, player.isPlaying]);
  const [{ view }, { time = -1 }] = [zoom, player];
  const share = (time - view.onset) / lengthOf(view);
  return (
    <i class="playhead" hidden={share < 0 || share > 1} data-time={time} style={{ left: percent(share) }}>
      <small class={share > 0.8 ? 'left' : ''}>{timeText(time, clip.seconds)}</small>
    </i>
  );
}

/** Where the view lies in the clip. A press or a drag moves it there. */
function Place({ zoom, clip }: { zoom: Zoom; clip: ClipView }): VNode {
  function move({ buttons, clientX, currentTarget, pointerId }: PointerEvent): void {
    if (buttons !== 1) return;
    const [bar, { view }] = [currentTarget as Element, zoom];
    const { left, width } = bar.getBoundingClientRect();
    bar.setPointerCapture(pointerId);
    zoom.set(moved(view, (clip.seconds * (clientX - left)) / width - (view.onset + view.offset) / 2, clip));
  }
  return (
    <div class="place" title="The part that is in view" onPointerDown={move} onPointerMove={move}>
      <i style={placed(zoom.view, { onset: 0, offset: clip.seconds })} />
    </div>
  );
}

interface Props {
  clip: ClipView;
  /** The split's, in the API. */
  path: string;
  /** Which errors are stepped through. */
  filter: ErrorFilter;
  colourOf(label: string): string;
  /** Another clip is on its way. */
  stale?: boolean;
}

export function Clip({ clip, path, filter, colourOf, stale }: Props): VNode {
  const { name, revision, seconds, sampleRate, lanes } = clip;
  const zoom = useZoom(clip);
  const { view } = zoom;
  const [, render] = useState({});
  const player = useMemo(
    () =>
      new Player(
        (onset) => withQuery(`${path}/audio`, { name, onset }),
        sampleRate,
        () => render({}),
      ),
    [],
  );
  useEffect(() => () => player.close(), []);
  useEffect(() => void (stale && player.pause()), [stale]);
  const [stepped, setStepped] = useState<Partial<ErrorStep> & { filter: string; fault?: string }>();
  const last = stepped?.filter === JSON.stringify(filter) ? stepped : undefined;
  const focus =
    last?.error && last.error.offset > view.onset && last.error.onset < view.offset ? last.error : undefined;

  async function step(by: 1 | -1): Promise<void> {
    const from = focus ? { place: last!.place } : { time: by > 0 ? view.onset : view.offset };
    const found: Partial<ErrorStep> = await ask(withQuery(`${path}/step`, { name, by, ...from, ...filter })).then(
      (response) => response.json(),
      ({ message }) => ({ fault: message }),
    );
    if (currentRoute().clip !== name) return;
    setStepped({ ...found, filter: JSON.stringify(filter) });
    if (!found.error) return;
    const around = Math.max(AROUND_SECONDS, lengthOf(found.error) / 2);
    zoom.set(fitted({ onset: found.error.onset - around, offset: found.error.offset + around }, clip));
  }
  function toggle(): void {
    const { time = -1 } = player;
    if (player.isPlaying) player.pause();
    else player.play(time >= view.onset && time < view.offset - 0.01 ? time : view.onset, seconds);
  }

  const scale = (factor: number) => () => zoom.set(zoomed(zoom.view, factor, 0.5, clip));
  const pan = (share: number) => () => zoom.set(moved(zoom.view, share * lengthOf(zoom.view), clip));
  const controls: [text: string, label: string, key: string, act: () => unknown][] = [
    [player.isPlaying ? 'Pause' : 'Play', player.isPlaying ? 'Pause' : 'Play', ' ', toggle],
    ['‹ Error', 'Previous error', 'p', () => step(-1)],
    ['Error ›', 'Next error', 'n', () => step(1)],
    ['←', 'Earlier', 'ArrowLeft', pan(-0.5)],
    ['→', 'Later', 'ArrowRight', pan(0.5)],
    ['−', 'Zoom out', '-', scale(2)],
    ['+', 'Zoom in', '+', scale(0.5)],
    ['All', 'Show all', '0', () => zoom.set({ onset: 0, offset: seconds })],
  ];
  function onKeyDown(event: KeyboardEvent): void {
    const { key, ctrlKey, metaKey, altKey, target } = event;
    const [, , , act] = controls.find((control) => control[2] === (key === '=' ? '+' : key)) ?? [];
    // A space presses the button that has the focus.
    if (!act || ctrlKey || metaKey || altKey || (key === ' ' && target instanceof HTMLButtonElement)) return;
    event.preventDefault();
    act();
  }

  const errors = lanes.reduce((sum, lane) => sum + lane.errors, 0);
  const keys = KEYED.map((kind) => (
    <span class="key" key={kind}>
      <i class={`sample ${MARKS[kind].style}`} />
      {MARKS[kind].text}
    </span>
  ));
  return (
    <div class="viewer" tabIndex={0} onKeyDown={onKeyDown}>
      <Card title={name} note={counted(errors, 'error')} tools={keys}>
        <div class="controls">
          {controls.map(([text, label, key, act]) => (
            <button key={key} aria-label={label} title={`${label} (${key.trim() || 'Space'})`} onClick={act}>
              {text}
            </button>
          ))}
          <output aria-label="Error">
            {last?.count === 0 && (errors > 0 ? 'No error here passes the filter' : 'This clip has no error')}
            {focus &&
              `${whole(last!.place! + 1)} of ${whole(last!.count!)} · ${focus.kind} of ${focus.label} · ${spanText(focus, seconds)}`}
          </output>
          <span class="note" aria-label="In view">
            {spanText(view, seconds)}
          </span>
        </div>
        <Place zoom={zoom} clip={clip} />
        <Timeline
          {...{ clip, zoom, colourOf, focus }}
          path={withQuery(`${path}/picture`, { name, revision })}
          onClick={(time) => player.play(time, seconds)}
        >
          <Playhead {...{ player, zoom, clip }} />
        </Timeline>
        <Problem>{player.error ?? last?.fault}</Problem>
        <p class="note hint">
          Click to play from there, drag to move, and turn the wheel over the spectrogram to zoom. Shading is a class's
          score, and the dotted line its threshold.
        </p>
      </Card>
    </div>
  );
}

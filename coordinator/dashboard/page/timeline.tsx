// A stretch of a clip: its spectrogram, and under it a lane for each class with the truth, the detections and the scores.
import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { ClipPicture, ClipView, ErrorStep, Followed, Mark, MarkKind, Span } from '../clip-api.js';
import { lengthOf, moved, spanText, timeTicks, zoomed } from './clip-time.js';
import { percent } from './format.js';
import { useApi, useWidth } from './hooks.js';
import { Problem } from './parts.js';

const TICK_PIXELS = 80;
/** A press that moves less is a click. */
const DRAG_PIXELS = 4;
const WHEEL_PIXELS_TO_DOUBLE = 200;
const MOST_COLUMNS = 3072;

export const MARKS: Record<MarkKind, { style: string; text: string }> = {
  found: { style: 'truth', text: 'true event' },
  miss: { style: 'truth miss', text: 'miss' },
  right: { style: 'detection', text: 'detection' },
  'false alarm': { style: 'detection false-alarm', text: 'false alarm' },
  unjudged: { style: 'detection unjudged', text: 'detection that is not judged' },
  unknown: { style: 'unknown', text: 'not labelled' },
};

export interface Zoom {
  /** It is up to date even between two renders. */
  readonly view: Span;
  /** Where the view last came to rest. */
  settled: Span;
  set(view: Span): void;
}

/** Where a span lies in the view. */
export const placed = (span: Span, view: Span): { left: string; width: string } => ({
  left: percent((span.onset - view.onset) / lengthOf(view)),
  width: percent(lengthOf(span) / lengthOf(view)),
});

/** Browsers cannot lay out a box that is millions of pixels wide. */
const cut = ({ onset, offset }: Span, view: Span): Span => ({
  onset: Math.max(onset, view.onset - lengthOf(view)),
  offset: Math.min(offset, view.offset + lengthOf(view)),
});

const isDrawable = (span: Span, view: Span): boolean => lengthOf(span) < 200 * lengthOf(view);

interface LaneProps {
  lane: ClipView['lanes'][number];
  drawn?: ClipPicture['lanes'][number];
  view: Span;
  seconds: number;
  colour: string;
  focus?: ErrorStep['error'];
}

function Lane({
  lane: { label, threshold, events, detections },
  drawn,
  view,
  seconds,
  colour,
  focus,
}: LaneProps): VNode {
  const { scores, marks = [] } = drawn ?? {};
  const outline = useMemo(() => scores?.values.map((value, at) => `V${1 - value}H${at + 1}`).join(''), [scores]);
  function bar(mark: Mark): VNode {
    const { kind, count, onset, offset } = mark;
    const isFocus = focus?.label === label && focus.kind === kind && focus.onset >= onset && focus.onset < offset;
    return (
      <i
        key={`${kind} ${onset}`}
        class={`${MARKS[kind].style} ${isFocus ? 'focus' : ''}`}
        title={`${MARKS[kind].text}${count > 1 ? ` × ${count}` : ''}: ${spanText(mark, seconds)}`}
        style={placed(cut(mark, view), view)}
      />
    );
  }
  return (
    <div class="lane" aria-label={label}>
      <span class={events + detections > 0 ? '' : 'note'} title={label}>
        {label}
      </span>
      <div style={{ color: colour }}>
        {scores && outline && isDrawable(scores, view) && (
          <svg viewBox={`0 0 ${scores.values.length} 1`} preserveAspectRatio="none" style={placed(scores, view)}>
            <path d={`M0 1${outline}V1Z`} />
          </svg>
        )}
        {threshold !== null && <hr style={{ bottom: percent(threshold) }} />}
        {marks.filter(({ onset, offset }) => offset > view.onset && onset < view.offset).map(bar)}
      </div>
    </div>
  );
}

interface Props {
  clip: ClipView;
  /** The API's path for the picture, but for the stretch and the width. */
  path: string;
  zoom: Zoom;
  colourOf(label: string): string;
  focus?: ErrorStep['error'];
  onClick(time: number): void;
  children: VNode;
}

export function Timeline({ clip, path, zoom, colourOf, focus, onClick, children }: Props): VNode {
  const [{ view, settled }, { seconds, ticks, lanes }] = [zoom, clip];
  const [box, width] = useWidth();
  const columns = Math.min(MOST_COLUMNS, 256 * Math.ceil((1.5 * width) / 256));
  const wanted = `${path}&onset=${settled.onset}&offset=${settled.offset}&columns=${columns}`;
  // Until the picture of a new view comes, the last one is stretched to its place.
  const [isPending, setPending] = useState(false);
  const { value, stale, error } = useApi<Followed<ClipPicture>>(
    width > 0 ? wanted : undefined,
    isPending ? 'live' : undefined,
  );
  useLayoutEffect(() => setPending(Boolean(value?.progress)), [value]);
  const picture = value?.value;
  const press = useRef<{ x: number; view: Span; isDrag: boolean }>(undefined);
  const shareAt = (x: number): number => (x - box.current!.getBoundingClientRect().left) / width;

  function onWheel(event: WheelEvent): void {
    const { deltaX, deltaY, deltaMode, shiftKey, ctrlKey, metaKey, clientX, target } = event;
    const pixels = deltaMode === event.DOM_DELTA_PIXEL ? 1 : 30;
    if (shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) {
      zoom.set(moved(zoom.view, (lengthOf(zoom.view) * pixels * (deltaX || deltaY)) / width, clip));
    } else if (ctrlKey || metaKey || (target as Element).closest('.spectrogram')) {
      zoom.set(zoomed(zoom.view, 2 ** ((pixels * deltaY) / WHEEL_PIXELS_TO_DOUBLE), shareAt(clientX), clip));
    } else return;
    event.preventDefault();
  }
  function onPointerDown({ button, clientX, pointerId }: PointerEvent): void {
    if (button !== 0 || shareAt(clientX) < 0) return;
    press.current = { x: clientX, view, isDrag: false };
    box.current!.setPointerCapture(pointerId);
  }
  function onPointerMove({ clientX }: PointerEvent): void {
    const { current: from } = press;
    if (from && (from.isDrag ||= Math.abs(clientX - from.x) > DRAG_PIXELS)) {
      zoom.set(moved(from.view, (lengthOf(from.view) * (from.x - clientX)) / width, clip));
    }
  }
  function onPointerUp({ clientX }: PointerEvent): void {
    if (press.current?.isDrag === false) onClick(view.onset + shareAt(clientX) * lengthOf(view));
  }

  const isBehind = stale || view.onset !== settled.onset || view.offset !== settled.offset;
  return (
    <>
      <div
        class="timeline"
        ref={box}
        aria-busy={isBehind}
        {...{ onWheel, onPointerDown, onPointerMove, onPointerUp }}
        onLostPointerCapture={() => (press.current = undefined)}
      >
        <div class="spectrogram">
          <div>
            {picture && isDrawable(picture.spectrogram, view) && (
              <img
                src={picture.spectrogram.href}
                alt="Mel spectrogram"
                draggable={false}
                style={placed(picture.spectrogram, view)}
              />
            )}
          </div>
          {ticks.map(([hertz, place]) => (
            <small key={hertz} style={{ bottom: percent(place) }}>{`${hertz / 1000} kHz`}</small>
          ))}
        </div>
        <div class="ruler">
          {timeTicks(view, seconds, width / TICK_PIXELS).map(([time, text]) => (
            <small key={text} style={{ left: percent((time - view.onset) / lengthOf(view)) }}>
              {text}
            </small>
          ))}
        </div>
        {lanes.map((lane, at) => (
          <Lane
            key={lane.label}
            {...{ lane, view, seconds, focus }}
            drawn={picture?.lanes[at]}
            colour={colourOf(lane.label)}
          />
        ))}
        {children}
      </div>
      <Problem>{error ?? value?.problem}</Problem>
    </>
  );
}

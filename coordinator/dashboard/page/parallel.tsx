// A line for each trial, through its parameters to its objective. Dragging along an axis narrows the leaderboard.
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { TrialRow } from '../sweep-api.js';
import { setRoute } from './address.js';
import { isWithin, rangeText, type Axis, type Range, type Ranges, type Stretch } from './axes.js';
import { percent, whole } from './format.js';
import { useWidth } from './hooks.js';
import { Card } from './parts.js';

/** `PAD` keeps the outermost lines on the canvas. */
const [HEIGHT, PAD, AXIS_WIDTH] = [250, 6, 110];
/** More would only be a smear. */
const MOST_LINES = 1000;
/** A shorter drag is a click, which clears the axis. */
const LEAST_PIXELS = 3;

interface Props {
  trials: TrialRow[];
  axes: Axis[];
  ranges: Ranges;
  compared: Map<number, string>;
}

function spreadOver(trials: TrialRow[]): TrialRow[] {
  const every = Math.ceil(trials.length / MOST_LINES);
  return trials.filter((_, index) => index % every === 0);
}

function draw(canvas: HTMLCanvasElement, width: number, { trials, axes, ranges, compared }: Props): void {
  Object.assign(canvas, { width: width * devicePixelRatio, height: (HEIGHT + 2 * PAD) * devicePixelRatio });
  const pen = canvas.getContext('2d')!;
  pen.scale(devicePixelRatio, devicePixelRatio);
  const gap = width / axes.length;
  function stroke(trial: TrialRow, strokeStyle: string, lineWidth: number): void {
    Object.assign(pen, { strokeStyle, lineWidth }).beginPath();
    let last: [number, number] | undefined;
    for (const [index, axis] of axes.entries()) {
      const place = axis.place(trial);
      if (place === undefined) continue;
      const [x, y] = [(index + 0.5) * gap, PAD + (1 - place) * HEIGHT];
      if (last) pen.bezierCurveTo(last[0] + gap / 3, last[1], x - gap / 3, y, x, y);
      else pen.moveTo(x, y);
      last = [x, y];
    }
    pen.stroke();
  }
  const merit = (trial: TrialRow): number => axes.at(-1)!.place(trial) ?? 0;
  const inside = spreadOver(
    trials.filter((trial) => isWithin(trial, axes, ranges)).sort((a, b) => merit(a) - merit(b)),
  );
  const outside = spreadOver(trials.filter((trial) => !isWithin(trial, axes, ranges)));
  const opacity = (count: number): number => Math.min(0.6, 4 / Math.sqrt(count));
  for (const trial of outside) stroke(trial, `rgb(131 140 158 / ${opacity(outside.length) / 5})`, 1);
  for (const trial of inside) {
    const share = merit(trial) ** 2;
    stroke(trial, `hsl(${205 + 35 * share} ${14 + 70 * share}% 64% / ${opacity(inside.length) * (0.6 + share)})`, 1);
  }
  for (const [number, colour] of [...compared].reverse()) {
    if (trials[number - 1]) stroke(trials[number - 1], colour, 2.25);
  }
}

interface AxisProps {
  axis: Axis;
  range?: Range;
  onDrag(range?: Range): void;
}

/** The address gets the range when the drag ends. Until then only the lines follow it, and nothing on the page moves. */
function AxisView({ axis, range, onDrag }: AxisProps): VNode {
  const [drag, setDrag] = useState<{ start: number; stretch: Stretch }>();
  function placeOf({ currentTarget, clientY }: PointerEvent): number {
    const { bottom } = (currentTarget as Element).getBoundingClientRect();
    return Math.max(0, Math.min(1, (bottom - PAD - clientY) / HEIGHT));
  }
  const stretchTo = (event: PointerEvent): Stretch => [
    Math.min(drag!.start, placeOf(event)),
    Math.max(drag!.start, placeOf(event)),
  ];
  const rangeOf = (stretch: Stretch): Range | undefined =>
    (stretch[1] - stretch[0]) * HEIGHT >= LEAST_PIXELS ? axis.rangeOf(stretch) : undefined;
  function begin(event: PointerEvent): void {
    if (event.button !== 0) return;
    (event.currentTarget as Element).setPointerCapture(event.pointerId);
    const start = placeOf(event);
    setDrag({ start, stretch: [start, start] });
  }
  function move(event: PointerEvent): void {
    if (!drag) return;
    setDrag({ ...drag, stretch: stretchTo(event) });
    onDrag(rangeOf(stretchTo(event)));
  }
  function end(event: PointerEvent): void {
    if (drag) setRoute({ [axis.id]: rangeText(rangeOf(stretchTo(event))) });
  }
  function leave(): void {
    setDrag(undefined);
    onDrag(undefined);
  }
  const brush = drag?.stretch ?? (range && axis.stretchOf(range));
  return (
    <div class="axis">
      <span title={axis.title.filter(Boolean).join('.')}>
        <small>{axis.title[0]}</small>
        {axis.title[1]}
      </span>
      <div class="grip" onPointerDown={begin} onPointerMove={move} onPointerUp={end} onLostPointerCapture={leave}>
        <div style={{ height: `${HEIGHT}px`, margin: `${PAD}px auto` }}>
          {brush && <i style={{ bottom: percent(brush[0]), height: percent(brush[1] - brush[0]) }} />}
          {axis.ticks.map(([place, label]) => (
            <small key={place} style={{ bottom: percent(place) }}>
              {label}
            </small>
          ))}
        </div>
      </div>
    </div>
  );
}

export function Parallel(props: Props): VNode {
  const { trials, axes, ranges, compared } = props;
  const [box, width] = useWidth();
  const canvas = useRef<HTMLCanvasElement>(null);
  const [dragged, setDragged] = useState<[id: string, range: Range]>();
  useEffect(() => {
    draw(canvas.current!, width, { ...props, ranges: dragged ? new Map([...ranges, dragged]) : ranges });
  }, [width, axes, ranges, dragged, compared]);
  const clear = ranges.size > 0 && (
    <button class="quiet" onClick={() => setRoute(Object.fromEntries(axes.map(({ id }) => [id, undefined])))}>
      Clear
    </button>
  );
  const sampled = trials.length > MOST_LINES ? ` · up to ${whole(MOST_LINES)} are drawn` : '';
  return (
    <Card title="Parameters" note={`drag along an axis to filter${sampled}`} tools={clear}>
      <div class="sideways">
        <div class="parallel" ref={box} style={{ minWidth: `${axes.length * AXIS_WIDTH}px` }}>
          <canvas ref={canvas} style={{ height: `${HEIGHT + 2 * PAD}px` }} />
          {axes.map((axis) => (
            <AxisView
              key={axis.id}
              axis={axis}
              range={ranges.get(axis.id)}
              onDrag={(range) => setDragged(range && [axis.id, range])}
            />
          ))}
        </div>
      </div>
    </Card>
  );
}

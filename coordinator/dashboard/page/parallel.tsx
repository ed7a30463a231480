// A line for each trial, through its parameters to its objective. Dragging along an axis narrows the leaderboard.
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { TrialRow } from '../sweep-api.js';
import { isWithin, type Axis, type Brushes } from './axes.js';
import { percent, whole } from './format.js';
import { useWidth } from './hooks.js';
import { Card } from './parts.js';

/** `PAD` keeps the outermost lines on the canvas. */
const [HEIGHT, PAD, AXIS_WIDTH] = [250, 6, 110];
/** More would only be a smear. */
const MOST_LINES = 1000;

interface Props {
  trials: TrialRow[];
  axes: Axis[];
  brushes: Brushes;
  setBrushes(brushes: Brushes): void;
  compared: Map<number, string>;
}

function spreadOver(trials: TrialRow[]): TrialRow[] {
  const every = Math.ceil(trials.length / MOST_LINES);
  return trials.filter((_, index) => index % every === 0);
}

function draw(canvas: HTMLCanvasElement, width: number, { trials, axes, brushes, compared }: Props): void {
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
    trials.filter((trial) => isWithin(trial, axes, brushes)).sort((a, b) => merit(a) - merit(b)),
  );
  const outside = spreadOver(trials.filter((trial) => !isWithin(trial, axes, brushes)));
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

type Brush = [number, number];

function AxisView({ axis, brush, onBrush }: { axis: Axis; brush?: Brush; onBrush(brush?: Brush): void }): VNode {
  const [start, setStart] = useState<number>();
  function placeOf({ currentTarget, clientY }: PointerEvent): number {
    const { bottom, height } = (currentTarget as Element).getBoundingClientRect();
    return Math.max(0, Math.min(1, (bottom - PAD - clientY) / (height - 2 * PAD)));
  }
  function begin(event: PointerEvent): void {
    (event.currentTarget as Element).setPointerCapture(event.pointerId);
    setStart(placeOf(event));
    onBrush(undefined);
  }
  function drag(event: PointerEvent): void {
    if (start !== undefined) onBrush([Math.min(start, placeOf(event)), Math.max(start, placeOf(event))]);
  }
  return (
    <div class="axis">
      <span title={axis.title.filter(Boolean).join('.')}>
        <small>{axis.title[0]}</small>
        {axis.title[1]}
      </span>
      <div class="grip" onPointerDown={begin} onPointerMove={drag} onLostPointerCapture={() => setStart(undefined)}>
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
  const { trials, axes, brushes, setBrushes, compared } = props;
  const [box, width] = useWidth();
  const canvas = useRef<HTMLCanvasElement>(null);
  useEffect(() => draw(canvas.current!, width, props), [width, axes, brushes, compared]);
  function brushOn(id: string, brush?: Brush): void {
    const others = [...brushes].filter(([other]) => other !== id);
    setBrushes(new Map(brush ? [...others, [id, brush]] : others));
  }
  const clear = brushes.size > 0 && (
    <button class="quiet" onClick={() => setBrushes(new Map())}>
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
              brush={brushes.get(axis.id)}
              onBrush={(brush) => brushOn(axis.id, brush)}
            />
          ))}
        </div>
      </div>
    </Card>
  );
}

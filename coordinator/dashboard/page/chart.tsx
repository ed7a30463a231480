// A line chart, drawn by uPlot. Its greys are translucent, so that it suits both themes.
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import type { Line } from '../api.js';
import { short } from './format.js';
import { useWidth } from './hooks.js';
import { Swatch } from './parts.js';

const [TEXT, GRID, FONT] = ['#838c9e', 'rgb(131 140 158 / 16%)', '11px Inter, system-ui, sans-serif'];
const MOST_IN_TIP = 12;
const TICK_STEPS = [0.001, 0.01, 0.1, 1, 10, 100, 1000, 10_000].flatMap((unit) => [unit, 2 * unit, 5 * unit]);

export interface Series {
  label: string;
  colour: string;
  line: Line;
  /** Thick, and filled below. */
  main?: boolean;
}

interface Props {
  title: string;
  /** What the horizontal axis counts. */
  unit: string;
  series: Series[];
  height: number;
  /** Where stages begin. */
  marks?: [at: number, name: string][];
  /** A staircase from 0 to 1. */
  stairs?: boolean;
}

/** Its points are marked, as a stage may have only one. */
const isSparse = ([epochs]: Line): boolean => epochs.length <= 30;

function drawMarks(plot: uPlot, marks: Props['marks'] = []): void {
  const { ctx, bbox } = plot;
  ctx.save();
  Object.assign(ctx, { strokeStyle: TEXT, fillStyle: TEXT, lineWidth: 1, textAlign: 'left', textBaseline: 'bottom' });
  ctx.font = FONT.replace('11', String(10 * devicePixelRatio));
  ctx.setLineDash([3, 4]);
  let free = 0;
  // After a zoom, the stages that end before the left edge are out of sight.
  for (const [at, name] of marks.filter((_, index) => !(marks[index + 1]?.[0] <= plot.scales.x.min!))) {
    const x = Math.max(bbox.left, Math.round(plot.valToPos(at, 'x', true))) + 0.5;
    if (x > bbox.left + bbox.width) break;
    if (x > bbox.left + 1) ctx.stroke(new Path2D(`M${x} ${bbox.top}v${bbox.height}`));
    if (x >= free) ctx.fillText(name, x, bbox.top - 4);
    free = x + ctx.measureText(name).width;
  }
  ctx.restore();
}

function seriesOptions({ colour, main, line }: Series, stairs?: boolean): uPlot.Series {
  return {
    stroke: colour,
    fill: main ? `${colour}22` : undefined,
    width: main ? 2.5 : stairs ? 1.25 : 1.75,
    paths: stairs ? uPlot.paths.stepped!({ align: 1 }) : undefined,
    points: { show: !stairs && isSparse(line), size: 4.5, fill: colour },
  };
}

export function Chart(props: Props): VNode {
  const { title, unit, series, height, stairs } = props;
  const [box, width] = useWidth();
  const [cursor, setCursor] = useState<{ at: number; right: boolean }>();
  const plot = useRef<uPlot>(null);
  const latest = useRef(props);
  latest.current = props;
  const look = JSON.stringify(series.map(({ label, colour, line }) => [label, colour, isSparse(line)]));

  useLayoutEffect(() => {
    if (width === 0 || series.length === 0) return;
    const axis = { stroke: TEXT, font: FONT, ticks: { show: false }, grid: { stroke: GRID, width: 1 } };
    const values = (_: uPlot, ticks: number[]): string[] => ticks.map((tick) => String(Number(tick.toPrecision(6))));
    const follow = (self: uPlot, { left = -1 } = self.cursor): void =>
      setCursor(left < 0 ? undefined : { at: self.data[0][self.posToIdx(left)], right: left < width / 2 });
    const options: uPlot.Options = {
      width,
      height,
      padding: [18, 10, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { size: 7 } },
      scales: {
        x: { time: false, range: (self, min, max) => [min === self.data[0][0] ? 0 : min, max] },
        y: { range: (_, min, max) => (stairs || !max ? [0, 1] : uPlot.rangeNum(min, max, 0.1, true)) },
      },
      axes: [
        { ...axis, size: 26, values, incrs: TICK_STEPS, space: 40, grid: { show: false } },
        { ...axis, size: 48, values },
      ],
      series: [{}, ...series.map((one) => seriesOptions(one, stairs))],
      hooks: { draw: [(self) => drawMarks(self, latest.current.marks)], setCursor: [(self) => follow(self)] },
    };
    const made = (plot.current = new uPlot(options, undefined, box.current!));
    return () => {
      made.destroy();
      plot.current = null;
    };
  }, [width, look]);
  useLayoutEffect(() => {
    if (!plot.current) return;
    const [{ min, max }, before] = [plot.current.scales.x, plot.current.data[0]];
    plot.current.setData(uPlot.join(series.map(({ line }) => line)));
    // New points do not undo a zoom.
    if (before?.length && (min! > 0 || max! < before[before.length - 1])) {
      plot.current.setScale('x', { min: min!, max: max! });
    }
  }, [width, series]);

  const valueAt = ({ line: [xs, ys] }: Series, at: number) =>
    at > xs.at(-1)! ? undefined : ys[xs.findLastIndex((x) => x <= at)];
  return (
    <figure class="chart" aria-label={title}>
      <figcaption>{title}</figcaption>
      <div ref={box} style={{ height: `${height}px` }} />
      {series.length === 0 && <span class="note">Nothing yet</span>}
      {cursor && series.length > 0 && (
        <div class={`tip ${cursor.right ? 'right' : ''}`}>
          <span class="note">{`${short(cursor.at)} ${unit}`}</span>
          {series.slice(0, MOST_IN_TIP).map((one, index) => (
            <span key={index}>
              <Swatch colour={one.colour} /> {one.label} <b>{valueAt(one, cursor.at)?.toPrecision(3) ?? '–'}</b>
            </span>
          ))}
        </div>
      )}
    </figure>
  );
}

// A line chart, drawn by uPlot. Its greys are translucent, so that it suits both themes.
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import type { Line } from '../api.js';
import { setRoute, useRoute } from './address.js';
import { short } from './format.js';
import { useWidth } from './hooks.js';
import { Swatch } from './parts.js';
import { tickLabel } from './ticks.js';
import { parseZoom, zoomText, type Zoom } from './zoom.js';

const [TEXT, GRID, FONT] = ['#838c9e', 'rgb(131 140 158 / 16%)', '11px Inter, system-ui, sans-serif'];
const MOST_IN_TIP = 12;
const TICK_STEPS = Array.from({ length: 16 }, (_, at) => [1, 2, 5].map((digit) => Number(`${digit}e${at - 6}`))).flat();
/** No digit of the font is wider. */
const DIGIT_WIDTH = 7;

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
  /** The name under which the address keeps its zoom. Charts with one name zoom together. */
  zoomName: string;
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
    const end = x + ctx.measureText(`${name} `).width;
    if (x < free || end > ctx.canvas.width) continue;
    ctx.fillText(name, x, bbox.top - 4);
    free = end;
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

/** The pixels between ticks that their labels need, which grow with a long run and with a deep zoom. */
function tickSpace(min: number, max: number): number {
  const decimals = Math.max(0, Math.ceil(1 - Math.log10(max - min)));
  return Math.max(40, 14 + DIGIT_WIDTH * max.toFixed(Math.min(decimals, 9)).length);
}

const labelsWidth = (labels: string[] | null): number =>
  Math.max(48, 12 + DIGIT_WIDTH * Math.max(0, ...(labels ?? []).map(({ length }) => length)));

/** It is the component's and not uPlot's, which is made anew when the lines or the width change. */
function useZoom(name: string): [Zoom | undefined, (zoom?: Zoom) => void] {
  return [parseZoom(useRoute()[name]), (zoom) => setRoute({ [name]: zoom && zoomText(zoom) })];
}

export function Chart(props: Props): VNode {
  const { title, unit, series, height, stairs } = props;
  const [box, width] = useWidth();
  const [cursor, setCursor] = useState<{ at: number; right: boolean }>();
  const plot = useRef<uPlot>(null);
  const [zoom, setZoom] = useZoom(props.zoomName);
  const latest = useRef({ ...props, zoom, setZoom });
  latest.current = { ...props, zoom, setZoom };
  const look = JSON.stringify(series.map(({ label, colour, line }) => [label, colour, isSparse(line)]));

  useLayoutEffect(() => {
    if (width === 0 || series.length === 0) return;
    const axis = { stroke: TEXT, font: FONT, ticks: { show: false }, grid: { stroke: GRID, width: 1 } };
    const values = (_: uPlot, ticks: number[]): string[] => ticks.map(tickLabel);
    const follow = (self: uPlot, { left = -1 } = self.cursor): void =>
      setCursor(left < 0 ? undefined : { at: self.data[0][self.posToIdx(left)], right: left < width / 2 });
    function select(self: uPlot, { left, width } = self.select): void {
      self.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
      const chosen: Zoom = [self.posToVal(left, 'x'), self.posToVal(left + width, 'x')];
      if (parseZoom(zoomText(chosen))) latest.current.setZoom(chosen);
    }
    const options: uPlot.Options = {
      width,
      height,
      padding: [18, 18, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { size: 7 }, drag: { setScale: false, dist: 4 } },
      scales: {
        x: {
          time: false,
          range: (self) => latest.current.zoom ?? [0, (self.data[0] as number[] | undefined)?.at(-1) || 1],
        },
        y: { range: (_, min, max) => (stairs || !max ? [0, 1] : uPlot.rangeNum(min, max, 0.1, true)) },
      },
      axes: [
        {
          ...axis,
          size: 26,
          values,
          incrs: TICK_STEPS,
          space: (_, __, min, max) => tickSpace(min, max),
          grid: { show: false },
        },
        { ...axis, size: (_, labels) => labelsWidth(labels), values },
      ],
      series: [{}, ...series.map((one) => seriesOptions(one, stairs))],
      hooks: {
        draw: [(self) => drawMarks(self, latest.current.marks)],
        setCursor: [(self) => follow(self)],
        setSelect: [(self) => select(self)],
      },
    };
    const made = (plot.current = new uPlot(options, undefined, box.current!));
    return () => {
      made.destroy();
      plot.current = null;
    };
  }, [width, look]);
  useLayoutEffect(() => {
    plot.current?.setData(uPlot.join(series.map(({ line }) => line)));
  }, [width, look, series, String(zoom)]);

  const valueAt = ({ line: [xs, ys] }: Series, at: number) =>
    at > xs.at(-1)! ? undefined : ys[xs.findLastIndex((x) => x <= at)];
  return (
    <figure class="chart" aria-label={title}>
      <figcaption>{title}</figcaption>
      {zoom && (
        <button class="quiet" aria-label="Undo the zoom" onClick={() => setZoom(undefined)}>
          {zoom.map(tickLabel).join(' to ')} ✕
        </button>
      )}
      <div ref={box} style={{ height: `${height}px` }} onDblClick={() => setZoom(undefined)} />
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

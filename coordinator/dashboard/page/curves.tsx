// Loss and PSDS over the epochs, for a run or for the trials that are compared.
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Curves, Line, StageCurves } from '../api.js';
import { setRoute, useRoute } from './address.js';
import { Chart, type Series } from './chart.js';
import { useApi } from './hooks.js';
import { Card, Choice, Menu, Problem, Swatch } from './parts.js';

const ALL = 'all stages';
const GRAINS = ['epoch', 'step'] as const;

/** Each stage with the epoch that it begins at. */
function inTurn(stages: StageCurves[]): [number, StageCurves][] {
  let next = 0;
  return stages.map((stage) => [(next += stage.epochs) - stage.epochs, stage]);
}

/** The line breaks where a new model begins. */
function joined(stages: StageCurves[], key: string): Line {
  const line: Line = [[], []];
  for (const [start, { lines, continues }] of inTurn(stages)) {
    if (!lines[key]?.[0].length) continue;
    const [epochs, values] = lines[key];
    const broken = !continues && line[0].length > 0;
    line[0].push(...(broken ? [start + epochs[0] / 2] : []), ...epochs.map((at) => start + at));
    line[1].push(...(broken ? [null] : []), ...values);
  }
  return line;
}

interface Props {
  id: string;
  /** Colours by the trial. */
  compared: Map<number, string>;
  revision: number | 'live';
  height: number;
}

export function CurvesCard({ id, compared, revision, height }: Props): VNode {
  const numbers = [...compared.keys()];
  const { value, error, stale } = useApi<Curves[]>(
    numbers.length > 0 ? `jobs/${id}/curves?trials=${numbers}` : undefined,
    revision,
  );
  const route = useRoute();
  const all = (value ?? []).filter(({ trial }) => compared.has(trial));
  const stageNames = [...new Set(all.flatMap(({ stages }) => stages.map(({ name }) => name)))];
  const stage = stageNames.find((name) => name === route.stage) ?? ALL;
  const shown = all.map(({ trial, stages }) => ({
    trial,
    stages: stages.filter(({ name }) => stage === ALL || name === stage),
  }));
  const keys = shown.flatMap(({ stages }) => stages.flatMap(({ lines }) => Object.keys(lines)));
  const terms = [...new Set(keys.flatMap((key) => /^(?:step|epoch)\/(.*)/.exec(key)?.[1] ?? []))];
  const term = terms.find((name) => name === route.curveTerm) ?? terms[0] ?? '';
  const hasEpochs = shown.some(({ stages }) => joined(stages, `epoch/${term}`)[0].length > 2);
  const grain = GRAINS.find((name) => name === route.curveBy) ?? (hasEpochs ? 'epoch' : 'step');

  const charts = useMemo(() => {
    // The first is drawn last, so that it shows where trials share a stage.
    const seriesOf = (key: string): Series[] =>
      shown
        .map(({ trial, stages }) => ({
          label: trial ? `Trial ${trial}` : '',
          colour: compared.get(trial)!,
          line: joined(stages, key),
        }))
        .filter(({ line }) => line[0].length > 0)
        .reverse();
    return [
      { title: term ? `Loss: ${term}` : 'Loss', series: seriesOf(`${grain}/${term}`) },
      { title: 'Tuning PSDS1', series: seriesOf('tuning/psds1') },
      { title: 'Tuning PSDS2', series: seriesOf('tuning/psds2') },
    ];
  }, [value, compared, stage, term, grain]);
  // Stages of different lengths begin in different places.
  const starts = shown.map(({ stages }) => inTurn(stages).map(([at, { name }]): [number, string] => [at, name]));
  const marks = starts[0]?.filter((mark, index) =>
    starts.every((other) => String(other[index] ?? mark) === String(mark)),
  );

  const tools = (
    <>
      {numbers.filter(Boolean).map((number) => (
        <span class="key" key={number}>
          <Swatch colour={compared.get(number)} />#{number}
        </span>
      ))}
      {stageNames.length > 1 && (
        <Menu
          label="Stage"
          options={[ALL, ...stageNames]}
          value={stage}
          // Each stage counts its epochs from 0, so a zoom would show something else.
          onChange={(name) => setRoute({ stage: name === ALL ? undefined : name, curveZoom: undefined })}
        />
      )}
      {terms.length > 1 && (
        <Menu label="Loss term" options={terms} value={term} onChange={(curveTerm) => setRoute({ curveTerm })} />
      )}
      <Choice label="Loss by" options={GRAINS} value={grain} onChange={(curveBy) => setRoute({ curveBy })} />
    </>
  );
  return (
    <Card title="Curves" note="over epochs" tools={tools}>
      <Problem>{error}</Problem>
      <div class={`charts ${stale && numbers.length > 0 ? 'stale' : ''}`}>
        {charts.map((chart, index) => (
          <Chart
            key={index}
            {...chart}
            unit="epochs"
            zoomName="curveZoom"
            height={height}
            marks={stageNames.length > 1 ? marks : []}
          />
        ))}
      </div>
    </Card>
  );
}

// A model's scores on the test split: its PSD-ROCs and each class's figures.
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { ClassRow, Scores } from '../clip-api.js';
import { Chart, type Series } from './chart.js';
import { counted, score, whole, NEUTRAL } from './format.js';
import { Mistakes } from './mistakes.js';
import { Card, Empty, Meter, Swatch, Tile } from './parts.js';
import { useSorting, type Column } from './sorting.js';
import { classColours, type ModelProps } from './split.js';

const SCENARIOS = ['psds1', 'psds2'] as const;
const HEADS = {
  psds1: 'PSDS1',
  psds2: 'PSDS2',
  collarF1: 'Collar F1',
  intersectionF1: 'Intersection F1',
  segmentF1: 'Segment F1',
};
const figures = Object.keys(HEADS) as (keyof typeof HEADS)[];
const MOST_CLASS_LINES = 30;

export function ScoreTiles({ scores }: { scores: Scores }): VNode {
  const { tuned, clips, weights, stage, bestStep } = scores;
  return (
    <div class="tiles">
      {SCENARIOS.map((name) => (
        <Tile
          key={name}
          label={`Test ${HEADS[name]}`}
          value={score(scores[name])}
          note={`${score(tuned?.[name])} with tuned post-processing`}
        />
      ))}
      <Tile label="Test collar F1" value={score(scores.collarF1)} note={`macro, over ${counted(clips, 'clip')}`} />
      <Tile
        label="Model's parameters"
        value={whole(scores.parameters)}
        note={`${weights} weights · stage ${stage} · step ${whole(bestStep)}`}
      />
    </div>
  );
}

function Rocs({ scores }: { scores: Scores }): VNode {
  const charts = useMemo(
    () =>
      SCENARIOS.map((name) => {
        const { overall, perClass } = scores.roc![name];
        const colourOf = classColours(scores);
        const classes = perClass.slice(0, MOST_CLASS_LINES).map(({ label, rates, recalls }): Series => ({
          label,
          colour: colourOf(label),
          line: [rates, recalls],
        }));
        const main: Series = {
          label: 'Mean less spread',
          colour: NEUTRAL,
          line: [overall.rates, overall.recalls],
          main: true,
        };
        return { title: `${HEADS[name]} scenario`, series: [main, ...classes] };
      }),
    [scores],
  );
  return (
    <div class="charts">
      {charts.map((chart) => (
        <Chart
          key={chart.title}
          {...chart}
          unit="false positives an hour"
          height={290}
          zoomName="scoreRocZoom"
          stairs
        />
      ))}
    </div>
  );
}

export function ScoresTab({ path, scores, stale }: ModelProps): VNode {
  const { roc, perClass, convention } = scores;
  const columns: Column<ClassRow>[] = [
    { id: 'label', head: 'Class', value: ({ label }) => label },
    { id: 'events', head: 'Events', value: ({ events }) => events, isScore: true },
    ...figures.map((id) => ({ id, head: HEADS[id], value: (row: ClassRow) => row[id], isScore: true })),
  ];
  const [sorted, heads] = useSorting(perClass, columns, 'label', 'scoreSort');
  const colourOf = classColours(scores);
  const some = perClass.length > MOST_CLASS_LINES ? `, for the first ${MOST_CLASS_LINES} classes` : '';
  const key = (
    <span class="key">
      <Swatch colour={NEUTRAL} />
      Mean less spread, whose area is the PSDS
    </span>
  );
  return (
    <>
      <ScoreTiles scores={scores} />
      <Card title="PSD-ROC" note={`true positive ratio by effective false positives an hour${some}`} tools={key}>
        {roc ? (
          <Rocs scores={scores} />
        ) : (
          <Empty>No curves were kept with this model. “sedfleet evaluate” can draw them.</Empty>
        )}
      </Card>
      <Card title="Classes" note={convention}>
        <div class="sideways">
          <table>
            <thead>
              <tr>{heads}</tr>
            </thead>
            <tbody>
              {sorted.map((row) => (
                <tr key={row.label}>
                  <th scope="row">
                    <Swatch colour={colourOf(row.label)} />
                    {row.label}
                  </th>
                  <td class="number">{whole(row.events)}</td>
                  {figures.map((name) => (
                    <td key={name} class="number">
                      <Meter share={row[name] ?? 0} colour={colourOf(row.label)} />
                      {score(row[name])}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      </Card>
      <Mistakes {...{ path, scores, stale }} />
    </>
  );
}

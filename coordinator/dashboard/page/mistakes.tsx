// Where a model goes wrong: each class's precision and recall against its threshold, and the classes that it confuses.
import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { ClassReport } from '../clip-api.js';
import { currentRoute, linkTo, setRoute, useRoute, type Route } from './address.js';
import { Chart, type Series } from './chart.js';
import { counted, percent, score, short, whole, NEUTRAL } from './format.js';
import { useConnection } from './hooks.js';
import { Card, Empty, Menu, Notice, Problem, Swatch } from './parts.js';
import { classColours, SplitChoice, useSplit, Working, type ModelProps } from './split.js';

/** With more classes than this, those with the most errors are shown. */
const MOST_CLASSES = 20;

type ColourOf = (label: string) => string;

/** The list of clips with these filters and no others. It opens the clip with the most such errors. */
function clipsLink(filters: Route): string {
  const kept = Object.entries(currentRoute()).filter(([name]) => !/^(clip|zoom$)/.test(name));
  return linkTo({ ...Object.fromEntries(kept), tab: 'Clips', ...filters });
}

function worst<Row>(rows: Row[], countOf: (row: Row) => number): Row[] {
  const chosen = new Set(rows.toSorted((a, b) => countOf(b) - countOf(a)).slice(0, MOST_CLASSES));
  return rows.filter((row) => chosen.has(row));
}

function Thresholds({ own, colour }: { own: ClassReport; colour: string }): VNode {
  const { label, threshold, events, found, detections, falseAlarms, curve } = own;
  const series = useMemo(
    (): Series[] => [
      { label: 'Precision', colour, line: [curve.thresholds, curve.precisions] },
      { label: 'Recall', colour: NEUTRAL, line: [curve.thresholds, curve.recalls], main: true },
    ],
    [curve, colour],
  );
  const [precision, recall] = [detections ? 1 - falseAlarms / detections : null, events ? found / events : null];
  return (
    <div role="group" aria-label={label}>
      {threshold === null ? (
        <Empty>The model has no class {label}.</Empty>
      ) : (
        <Chart
          title={label}
          unit="threshold"
          zoomName="scoreThresholdZoom"
          height={150}
          marks={[[threshold, `model's ${short(threshold)}`]]}
          series={series}
          stairs
        />
      )}
      <p class="note">{`precision ${score(precision)} · recall ${score(recall)}`}</p>
      <p class="note">
        <a class="misses" href={clipsLink({ clipClass: label, clipShow: 'with misses' })}>
          {`${whole(events - found)} of ${whole(events)} missed`}
        </a>
        {' · '}
        <a class="false-alarms" href={clipsLink({ clipClass: label, clipShow: 'with false alarms' })}>
          {counted(falseAlarms, 'false alarm')}
        </a>
      </p>
    </div>
  );
}

function Confusions({ classes, colourOf }: { classes: ClassReport[]; colourOf: ColourOf }): VNode {
  const rows = worst(
    classes.filter(({ falseAlarms }) => falseAlarms > 0),
    ({ falseAlarms, alone }) => falseAlarms - alone,
  );
  if (rows.length === 0) return <Empty>There is no false alarm.</Empty>;
  const counts = rows.map(({ during }) => new Map(during));
  const sumOf = (label: string): number => counts.reduce((sum, own) => sum + (own.get(label) ?? 0), 0);
  const columns = worst(classes.map(({ label }) => label).filter(sumOf), sumOf);
  const most = Math.max(1, ...counts.flatMap((own) => [...own.values()]));
  function cell(label: string, during: string, count = 0): VNode {
    const href = clipsLink({ clipClass: label, clipShow: 'with false alarms', clipDuring: during });
    const background = `color-mix(in srgb, var(--bad) ${percent((0.5 * count) / most)}, transparent)`;
    return (
      <td key={during} class="number" style={{ background }}>
        {count > 0 && (
          <a href={href} aria-label={`${label} during ${during}`}>
            {whole(count)}
          </a>
        )}
      </td>
    );
  }
  const named = (label: string, scope: 'row' | 'col'): VNode => (
    <th key={label} scope={scope} class={scope === 'col' ? 'number' : ''} title={label}>
      <Swatch colour={colourOf(label)} />
      {label}
    </th>
  );
  return (
    <div class="sideways">
      <table class="confusions">
        <thead>
          <tr>
            <th>Detected ↓ during →</th>
            {columns.map((label) => named(label, 'col'))}
            <th class="number">No other class</th>
            <th class="number">False alarms</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ label, alone, falseAlarms }, at) => (
            <tr key={label}>
              {named(label, 'row')}
              {columns.map((during) => cell(label, during, counts[at].get(during)))}
              <td class="number">{whole(alone)}</td>
              <td class="number">{whole(falseAlarms)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Cards({ path, scores, stale }: ModelProps): VNode {
  const { split, report, progress, problem, isOutdated } = useSplit(path);
  const { scoreClass } = useRoute();
  const [classes, colourOf] = [report?.classes, classColours(scores, report?.labels)];
  const chosen = classes?.find(({ label }) => label === scoreClass);
  const isMany = classes && classes.length > MOST_CLASSES;
  const some = isMany ? `; the ${MOST_CLASSES} classes with the most` : '';
  const leftOut = report?.clips.filter((clip) => clip.leftOut).length;
  const eventsOf = (own: Pick<ClassReport, 'label' | 'events'>[]): string =>
    own
      .flatMap(({ label, events }) => (events > 0 ? `${events} ${label}` : []))
      .sort()
      .join();
  const hasChanged =
    split === 'test' &&
    classes &&
    !stale &&
    (report!.clips.length - leftOut! !== scores.clips || eventsOf(classes) !== eventsOf(scores.perClass));
  const tools = (
    <>
      <span class="key">
        <Swatch colour={NEUTRAL} />
        Recall; precision has the class's colour
      </span>
      {(isMany || chosen) && (
        <Menu
          label="Class"
          options={['most errors', ...classes!.map(({ label }) => label)]}
          value={chosen?.label ?? 'most errors'}
          onChange={(label) => setRoute({ scoreClass: label === 'most errors' ? undefined : label })}
        />
      )}
      <SplitChoice split={split} />
    </>
  );
  const shown = chosen ? [chosen] : worst(classes ?? [], (own) => own.events - own.found + own.falseAlarms);
  const note = `against the threshold, on the ${split} split${leftOut ? ` less ${counted(leftOut, 'clip')} left out` : ''}`;
  return (
    <>
      {hasChanged && (
        <Notice kind="paused" title="The test split has changed since the model was scored.">
          The figures above are from then, and those below are for the data as it is now.
        </Notice>
      )}
      <Card title="Precision and recall" note={note} tools={tools}>
        <Problem>{problem}</Problem>
        {!classes && !problem && <Working progress={progress ?? { doing: 'Reading the data set', share: 0 }} />}
        <div class={`thresholds ${isOutdated ? 'stale' : ''}`}>
          {shown.map((own) => (
            <Thresholds key={own.label} own={own} colour={colourOf(own.label)} />
          ))}
        </div>
      </Card>
      {classes && (
        <Card title="Confusions" note={`false alarms on the ${split} split, by the class that sounds${some}`}>
          <div class={isOutdated ? 'stale' : ''}>
            <Confusions classes={classes} colourOf={colourOf} />
          </div>
        </Card>
      )}
    </>
  );
}

/** All of it is computed on demand, so there is nothing to show if it is opened after the command's end. */
export function Mistakes(props: ModelProps): VNode {
  const [isTooLate] = useState(useConnection().state === 'ended');
  if (!isTooLate) return <Cards {...props} />;
  return <p class="note">Precision, recall and confusions need the dashboard to be opened again.</p>;
}

import type { VNode } from 'preact';
import type { SubjectView } from '../api.js';
import { CurvesCard } from './curves.js';
import { colour, whole } from './format.js';
import { Badge, Card, Meter } from './parts.js';
import { ScoreTiles } from './scores.js';

const ITSELF = new Map([[0, colour(0)]]);

export function RunOverview({ id, run, revision }: { id: string; run: SubjectView; revision: number | 'live' }): VNode {
  return (
    <>
      {run.scores && <ScoreTiles scores={run.scores} />}
      <CurvesCard id={id} compared={ITSELF} revision={revision} height={300} />
      <Card title="Stages" note="as of the last checkpoint">
        <table>
          <tbody>
            {run.stages.map(({ name, state, step, steps }) => (
              <tr key={name}>
                <th scope="row">{name}</th>
                <td>
                  <Badge state={state} />
                </td>
                <td class="wide">
                  <Meter share={step / steps} />
                </td>
                <td class="number">{steps > 0 && `${whole(step)} of ${whole(steps)} steps`}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </Card>
    </>
  );
}

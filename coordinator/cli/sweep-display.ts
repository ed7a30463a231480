// Shows a sweep's events as they come.
import { counted } from '../../shared/text.js';
import { isEnding, type RunEvent } from '../events/types.js';
import { describe } from './describe.js';
import { bar } from './format.js';
import { Panel } from './panel.js';

const STAGES_SHOWN = 8;

export class SweepDisplay extends Panel {
  private planned = 1;
  private ended = 0;
  private best?: { trial: number; objective: number };
  private readonly workers = new Set<string>();
  private readonly training = new Map<string, string>();

  show(event: RunEvent): void {
    if (event.type === 'run' && event.state === 'preparing') return this.showFeatures(event.done, event.total);
    if (isEnding(event)) return this.close();
    if (this.take(event)) this.log(describe(event));
    const { ended, workers, best } = this;
    const planned = Math.max(this.planned, ended);
    const lead = best ? `  best ${best.objective.toFixed(4)} (trial ${best.trial})` : '';
    const summary = `${bar(ended / planned)} ${ended}/${planned} trials  ${counted(workers.size, 'worker')}${lead}`;
    this.update([summary, ...[...this.training.values()].slice(0, STAGES_SHOWN)], false);
  }

  /** Says whether the event is worth a line of its own. */
  private take(event: RunEvent): boolean {
    switch (event.type) {
      case 'sweep':
        if (event.state === 'running') {
          [this.planned, this.ended, this.best] = [event.trials, event.ended, event.leader];
        }
        this.training.clear();
        return true;
      case 'worker':
        if (event.state === 'joined') this.workers.add(event.name);
        if (event.state === 'left') this.workers.delete(event.name);
        return true;
      case 'stage':
        if (event.state !== 'training') this.training.delete(event.id);
        else this.training.set(event.id, `${event.stage} ${event.id.slice(0, 6)} step ${event.step}/${event.steps}`);
        return false;
      case 'trial': {
        const { trial, state, metrics } = event;
        if (state === 'running') return false;
        this.ended++;
        if (state !== 'finished') return true;
        const [{ objective }, { best }] = [metrics!, this];
        if (!best || (objective - best.objective || best.trial - trial) > 0) this.best = { trial, objective };
        return true;
      }
      default:
        return false;
    }
  }
}

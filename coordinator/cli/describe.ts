// One line for an event.
import { counted } from '../../shared/text.js';
import type { RunEvent } from '../events/types.js';
import { formatParams, formatValues, formatWorker } from './format.js';

function describeState(event: RunEvent & { type: 'run' | 'sweep' }): string {
  switch (event.state) {
    case 'preparing':
      return `Features ${event.done}/${event.total} clips`;
    case 'training':
      return [`Training from step ${event.step} to ${event.steps}`, ...event.notes].join('; ');
    case 'running':
      return `Sweeping ${counted(event.trials, 'trial')}, for the best ${event.objective} on the tuning split`;
    case 'failed':
      return `Failed: ${event.error}`;
    case 'finished':
      if (event.type === 'run') return `Finished: ${event.result.model}`;
      return `Finished: trial ${event.result.best.number} is the best, with ${event.result.best.metrics!.objective.toFixed(4)}`;
    default:
      return event.state[0].toUpperCase() + event.state.slice(1);
  }
}

export function describe(event: RunEvent): string {
  switch (event.type) {
    case 'run':
    case 'sweep':
      return describeState(event);
    case 'step':
      return `Step ${event.step}  ${formatValues(event.losses)}`;
    case 'epoch':
      return `Epoch ${event.epoch}  ${formatValues(event.losses)}`;
    case 'metric':
      return `The ${event.weights} at step ${event.step}, on the ${event.split} split  ${formatValues(event.values)}`;
    case 'checkpoint':
      return `Checkpoint at step ${event.step}${event.best ? ', the best so far' : ''}`;
    case 'worker':
      return formatWorker(event);
    case 'trial': {
      const outcome = event.error ?? event.metrics?.objective.toFixed(4);
      return `Trial ${event.trial} ${event.state}${outcome ? `: ${outcome}` : ''}  ${formatParams(event.params)}`.trimEnd();
    }
    case 'stage': {
      const why = event.error ?? event.reason;
      return `Stage ${event.stage} ${event.id} ${event.state}, at step ${event.step} of ${event.steps}${why ? `: ${why}` : ''}`;
    }
  }
}

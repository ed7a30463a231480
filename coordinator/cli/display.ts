// Shows a run's events as they come.
import { MAIN_STAGE } from '../../shared/recipe/stages.js';
import { counted } from '../../shared/text.js';
import type { RunEvent } from '../events/types.js';
import { bar, formatDuration, formatValues, formatWorker } from './format.js';
import { Panel } from './panel.js';

/** The pace is the median of this many steps, so that a compilation does not distort it. */
const PACE_STEPS = 21;
const WAITING = 'Waiting for a worker';

export class Display extends Panel {
  private plan = { steps: 1, stepsPerEpoch: 1, clipsPerStep: 0 };
  private readonly workers = new Set<string>();
  private readonly recentSeconds: number[] = [];
  private objective = '';

  show(event: RunEvent): void {
    switch (event.type) {
      case 'run':
        return this.showRun(event);
      case 'step':
        return this.showStep(event);
      case 'metric':
        this.objective = `  tuning objective ${event.values.objective?.toFixed(4)}`;
        return;
      case 'epoch':
        return this.log(`Epoch ${event.epoch}  ${formatValues(event.losses)}${this.objective}`);
      case 'worker':
        if (event.state === 'joined') this.workers.add(event.name);
        if (event.state === 'joined' && this.lines[0] === WAITING) this.hold(['Compiling']);
        if (event.state === 'left') this.workers.delete(event.name);
        return this.log(formatWorker(event));
    }
  }

  private showRun(event: RunEvent & { type: 'run' }): void {
    if (event.state === 'preparing') return this.showFeatures(event.done, event.total);
    this.close();
    if (event.state === 'paused') this.log('Paused');
    if (event.state !== 'training') return;
    this.plan = event;
    this.recentSeconds.length = 0;
    if (event.stage !== MAIN_STAGE) this.log(`Stage ${event.stage}`);
    event.notes.forEach((note) => this.log(`Note: ${note}`));
    const start = event.step > 0 ? `Resuming at step ${event.step} of` : 'Training for';
    this.log(`${start} ${event.steps} steps, ${event.stepsPerEpoch} to an epoch`);
    this.hold([this.workers.size > 0 ? 'Compiling' : WAITING]);
  }

  private showStep({ step, losses, seconds }: RunEvent & { type: 'step' }): void {
    const { steps, stepsPerEpoch, clipsPerStep } = this.plan;
    if (this.recentSeconds.push(seconds) > PACE_STEPS) this.recentSeconds.shift();
    const pace = this.recentSeconds.toSorted((a, b) => a - b)[(this.recentSeconds.length - 1) >> 1];
    const epoch = `epoch ${Math.ceil(step / stepsPerEpoch)}/${Math.ceil(steps / stepsPerEpoch)}`;
    const workers = counted(this.workers.size, 'worker');
    const speed = `${(clipsPerStep / pace).toFixed(1)} clips/s  ${formatDuration((steps - step) * pace)} left`;
    this.update(
      [`${bar(step / steps)} step ${step}/${steps}  ${epoch}`, `${speed}  ${workers}`, formatValues(losses)],
      step === steps,
    );
  }
}

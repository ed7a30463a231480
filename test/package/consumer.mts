// A user's program, compiled and run against the installed package.
import {
  evaluate,
  InputError,
  loadModel,
  sweep,
  useModelFiles,
  watch,
  type ModelKit,
  type Score,
  type SoundEvent,
} from 'sedfleet';

const [model, modelFile, data, recording, sweepFile] = process.argv.slice(2);

export function register({ layers, registerModel, z }: ModelKit): void {
  registerModel('custom/typed', {
    settings: { units: z.int().default(8) },
    build:
      ({ settings }, classes) =>
      (pass, input) => {
        // @ts-expect-error The settings have the schema's type.
        void settings.unit;
        const frames = layers.linear(pass, 'out', layers.linear(pass, 'in', input, settings.units), classes).sigmoid();
        return { frames, clips: frames.mean(1) };
      },
  });
}

// @ts-expect-error There is no such device.
export const onTpu = () => loadModel(model, { device: 'tpu' });

const refusal: unknown = await loadModel(model).catch((error: unknown) => error);
useModelFiles([modelFile]);
const detector = await loadModel(model);
const detection = await detector.detect(recording);
const events: SoundEvent[] = detection.events;
detector.close();
const { psds1 }: Score = await evaluate(model, { data });

const { trials } = await sweep(sweepFile, { data, out: 'sweep', set: { epochs: 1 } });
let steps = 0;
for await (const event of watch('run')) if (event.type === 'step') steps = event.step;

const states = trials.map(({ state }) => state);
console.log(JSON.stringify({ refused: refusal instanceof InputError, events, psds1, states, steps }));

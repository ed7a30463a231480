import type { Tensor } from '@tensorflow/tfjs';
import { withPrecision, type Precision } from './precision.js';
import type { DeviceTensor, Executable, HostTensor, Runtime } from './runtime.js';
import { trace } from './trace.js';

type Input = DeviceTensor | HostTensor;
/** Named tensors, or lists of them. */
type Named<Inputs> = { [Name in keyof Inputs]: Tensor | Tensor[] };
export type Arguments<Inputs> = { [Name in keyof Inputs]: Inputs[Name] extends Tensor[] ? Input[] : Input };
export type Compiled<Inputs, Output extends string> = (inputs: Arguments<Inputs>) => Record<Output, DeviceTensor>;

export interface JitOptions<Output> {
  precision?: Precision;
  /** Inputs that a call uses up. Each gives its memory to the output of the same name. */
  donate?: Output[];
}

/** Compiles `body` at its first call with each set of shapes. The caller owns the outputs. */
export function jit<Inputs extends Named<Inputs>, Output extends string>(
  runtime: Runtime,
  body: (inputs: Inputs) => Record<Output, Tensor>,
  { precision = 'f32', donate = [] }: JitOptions<NoInfer<Output>> = {},
): Compiled<Inputs, Output> {
  const programs = new Map<string, { run: Executable; outputNames: string[] }>();

  function compile(entries: [string, Input | Input[]][], names: string[], inputs: DeviceTensor[]) {
    let outputNames: string[] = [];
    const flatBody = (tensors: Tensor[]): Tensor[] => {
      const named = entries.map(([name, value]) => [
        name,
        Array.isArray(value) ? tensors.splice(0, value.length) : tensors.shift(),
      ]);
      const outputs = body(Object.fromEntries(named));
      outputNames = Object.keys(outputs);
      return Object.values<Tensor>(outputs).map((output) => output.toFloat());
    };
    const graph = trace(flatBody, inputs, withPrecision(runtime.kernels, precision));
    const aliases = new Map(donate.map((name) => [names.indexOf(name), outputNames.indexOf(name)]));
    return { run: runtime.compile(graph, aliases), outputNames };
  }

  return (named) => {
    const entries = Object.entries<Input | Input[]>(named);
    const names = entries.flatMap(([name, value]) => [value].flat().map(() => name));
    const given = entries.flatMap(([, value]) => value);
    const inputs: DeviceTensor[] = [];
    try {
      for (const input of given) inputs.push('data' in input ? runtime.upload(input) : input);
      const key = inputs.map(({ shape, type }, index) => `${names[index]}:${type}[${shape}]`).join();
      const program = programs.get(key) ?? compile(entries, names, inputs);
      programs.set(key, program);
      const outputs = program.run(inputs).map((output, index) => [program.outputNames[index], output]);
      return Object.fromEntries(outputs);
    } finally {
      inputs.forEach((input, index) => {
        if (input !== given[index] || donate.includes(names[index] as Output)) input.dispose();
      });
    }
  };
}

// Writes stages as a TensorFlow SavedModel, in protobuf's text syntax.
import type { Graph, TensorType, Value } from '../graph.js';
import { moduleText } from '../hlo-text.js';
import { isTrivialConstant, type Stage } from './partition.js';

const DATA_TYPES = {
  f32: 'DT_FLOAT',
  bf16: 'DT_BFLOAT16',
  i32: 'DT_INT32',
  i1: 'DT_BOOL',
  'complex<f32>': 'DT_COMPLEX64',
};

export const dataType = ({ type }: TensorType): string => DATA_TYPES[type];
export const attribute = (name: string, value: string): string => `attr { key: "${name}" value { ${value} } }`;
export const list = (field: string, items: (string | number)[]): string =>
  `list { ${items.map((item) => `${field}: ${item}`).join(' ')} }`;

const shapeText = (shape: number[]): string => `{ ${shape.map((size) => `dim { size: ${size} }`).join(' ')} }`;

function constantText(type: TensorType, integers: ArrayLike<number>): string {
  const values = Array.from(integers, (value) => `int_val: ${value}`).join(' ');
  const tensor = `tensor { dtype: ${dataType(type)} tensor_shape ${shapeText(type.shape)} ${values} }`;
  return `op: "Const" ${attribute('dtype', `type: ${dataType(type)}`)} ${attribute('value', tensor)}`;
}

function moduleCallText(module: Graph): string {
  return [
    'op: "XlaCallModule"',
    attribute('version', 'i: 9'),
    attribute('module', `s: ${JSON.stringify(moduleText(module))}`),
    attribute('platforms', list('s', ['"CPU"'])),
    attribute('Tin', list('type', module.parameters.map(dataType))),
    attribute('Tout', list('type', module.results.map(dataType))),
    attribute(
      'Sout',
      list(
        'shape',
        module.results.map(({ shape }) => shapeText(shape)),
      ),
    ),
  ].join(' ');
}

export interface SavedModel {
  text: string;
  /** TensorFlow's names for the graph's parameters and results. */
  feeds: string[];
  fetches: string[];
}

export function savedModel(graph: Graph, stages: Stage[]): SavedModel {
  const nodes: string[] = [];
  const names = new Map<Value, string>();

  function addNode(text: string, inputs: string[], outputs: Value[] = []): string {
    const name = `n${nodes.length}`;
    nodes.push(`node { name: "${name}" ${inputs.map((input) => `input: "${input}"`).join(' ')} ${text} }`);
    outputs.forEach((output, index) => names.set(output, `${name}:${index}`));
    return name;
  }

  function nameOf(value: Value): string {
    if (names.has(value)) return names.get(value)!;
    const { node, shape } = value;
    if (isTrivialConstant(value)) {
      addNode(constantText(value, shape.includes(0) ? [] : (node.elements ?? [node.splat!])), [], [value]);
    } else {
      const newShape = addNode(constantText({ shape: [shape.length], type: 'i32' }, shape), []);
      addNode(
        `op: "Reshape" ${attribute('T', `type: ${dataType(value)}`)}`,
        [nameOf(node.inputs[0]), newShape],
        [value],
      );
    }
    return names.get(value)!;
  }

  for (const value of graph.parameters) {
    addNode(`op: "Placeholder" ${attribute('dtype', `type: ${dataType(value)}`)}`, [], [value]);
  }
  for (const stage of stages) {
    const [text, inputs, outputs] =
      'stock' in stage
        ? [stage.stock.attributes, stage.stock.inputs, stage.stock.outputs]
        : [moduleCallText(stage.module), stage.module.parameters, stage.module.results];
    addNode(text, inputs.map(nameOf), outputs);
  }
  const fetches = graph.results.map(
    (value) => `${addNode(`op: "Identity" ${attribute('T', `type: ${dataType(value)}`)}`, [nameOf(value)])}:0`,
  );
  const graphDef = `graph_def { versions { producer: 2129 }\n${nodes.join('\n')} }`;
  const text = `saved_model_schema_version: 1 meta_graphs { meta_info_def { tags: "serve" } ${graphDef} }`;
  return { text, feeds: graph.parameters.map(nameOf), fetches };
}

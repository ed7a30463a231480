// A model as a TensorFlow SavedModel from audio to scores, with everything that it needs in one file.
import { bytesOf } from '../bytes.js';
import type { Graph } from '../engine/graph.js';
import { moduleText } from '../engine/hlo-text.js';
import { vector, type HostTensor } from '../engine/runtime.js';
import { frameSeconds, type Recipe } from '../recipe/schema.js';
import { clipProgram } from './clip-program.js';
import { encodeSavedModel, FLOAT, INT32, shapeOf, STRING } from './messages.js';

const OUTPUTS = ['frames', 'clips'];
const ANY_COUNT = -1;
/** The module is compiled for this platform, so a machine with a GPU must not move it there. */
const device = '/device:CPU:0';

const floatsFor = (values: unknown[]): object => ({ list: { types: values.map(() => FLOAT) } });
const shapesOf = (values: { shape: number[] }[]): object => ({
  list: { shapes: values.map(({ shape }) => shapeOf(shape)) },
});
const infoOf = (name: string, dtype: number, shape: number[]): object => ({ name, dtype, shape: shapeOf(shape) });

function constantNode(name: string, dtype: number, shape: number[], value: object): object {
  const attributes = { dtype: { type: dtype }, value: { tensor: { dtype, shape: shapeOf(shape), ...value } } };
  return { name, op: 'Const', attributes };
}

const floatNode = (name: string, { shape, data }: HostTensor): object =>
  constantNode(name, FLOAT, shape, { content: bytesOf(data as Float32Array) });

function clipFunction(graph: Graph): object {
  const inputs = graph.parameters.map((_, index) => `input${index}`);
  const attributes = {
    version: { integer: 9 },
    module: { text: moduleText(graph) },
    platforms: { list: { texts: ['CPU'] } },
    Tin: floatsFor(inputs),
    Tout: floatsFor(OUTPUTS),
    Sout: shapesOf(graph.results),
  };
  const argumentsOf = (names: string[]): object[] => names.map((name) => ({ name, type: FLOAT }));
  return {
    signature: { name: 'score_clip', inputs: argumentsOf(inputs), outputs: argumentsOf(OUTPUTS) },
    nodes: [{ name: 'module', op: 'XlaCallModule', inputs, attributes }],
    results: Object.fromEntries(OUTPUTS.map((name, index) => [name, `module:output:${index}`])),
  };
}

/** The module's shapes are fixed, so it is mapped over the clips, which may then be any number. */
function scoring(recipe: Recipe, classCount: number, weights: Float32Array) {
  const { graph, constants } = clipProgram(recipe, classCount, weights);
  const names = constants.map((_, index) => `constant${index}`);
  const audioShape = [ANY_COUNT, ...graph.parameters[0].shape];
  const map = {
    Targuments: floatsFor(['audio']),
    Tcaptured: floatsFor(constants),
    output_types: floatsFor(OUTPUTS),
    output_shapes: shapesOf(graph.results),
    f: { function: { name: 'score_clip' } },
    max_intra_op_parallelism: { integer: 1 },
  };
  const nodes = [
    { name: 'audio', op: 'Placeholder', attributes: { dtype: { type: FLOAT }, shape: { shape: shapeOf(audioShape) } } },
    ...constants.map((constant, index) => floatNode(names[index], constant)),
    { name: 'scores', op: 'MapDefun', inputs: ['audio', ...names], device, attributes: map },
  ];
  const outputs = graph.results.map(({ shape }, at) => [
    OUTPUTS[at],
    infoOf(`scores:${at}`, FLOAT, [ANY_COUNT, ...shape]),
  ]);
  const signature = {
    inputs: { audio: infoOf('audio:0', FLOAT, audioShape) },
    outputs: Object.fromEntries(outputs),
    method: 'tensorflow/serving/predict',
  };
  return { nodes, signature, functions: [clipFunction(graph)] };
}

/** What a caller must know to feed the model and to read its scores. */
function metadata(recipe: Recipe, classes: string[]) {
  const rate = Buffer.from(Int32Array.of(recipe.features.sampleRate).buffer);
  const nodes = [
    constantNode('classes', STRING, [classes.length], { texts: classes }),
    constantNode('sample_rate', INT32, [], { content: rate }),
    floatNode('frame_seconds', { ...vector(Float32Array.of(frameSeconds(recipe))), shape: [] }),
  ];
  const outputs = {
    classes: infoOf('classes:0', STRING, [classes.length]),
    sample_rate: infoOf('sample_rate:0', INT32, []),
    frame_seconds: infoOf('frame_seconds:0', FLOAT, []),
  };
  return { nodes, signature: { outputs, method: 'tensorflow/serving/predict' } };
}

/** The bytes of saved_model.pb. */
export function savedModelOf(recipe: Recipe, classes: string[], weights: Float32Array): Uint8Array {
  const [scores, facts] = [scoring(recipe, classes.length, weights), metadata(recipe, classes)];
  const graph = {
    nodes: [...scores.nodes, ...facts.nodes],
    library: { functions: scores.functions },
    versions: { producer: 2129 },
  };
  const signatures = { serving_default: scores.signature, metadata: facts.signature };
  return encodeSavedModel({ schemaVersion: 1, metaGraphs: [{ info: { tags: ['serve'] }, graph, signatures }] });
}

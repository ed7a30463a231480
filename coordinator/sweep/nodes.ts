// Names each stage by all that decides its weights, so that trials and sweeps share what is the same.
import { readFileSync } from 'node:fs';
import { dataOptions, type Dataset } from '../../shared/data/dataset.js';
import { messageOf } from '../../shared/errors.js';
import { sha256 } from '../../shared/hash.js';
import { isFields } from '../../shared/recipe/layers.js';
import type { Recipe } from '../../shared/recipe/schema.js';
import { teacherStage, type Stage } from '../../shared/recipe/stages.js';
import { readModel } from '../../shared/storage/model-file.js';
import { programOf } from '../../shared/training/identity.js';
import type { PreparedData } from '../run/data.js';
import { stepsIn } from '../run/planner.js';
import { inheritsTeacher } from '../run/start.js';
import { BadPoint } from './spec.js';

export interface Node {
  id: string;
  /** Leaves out the length. */
  lineage: string;
  /** Leaves out the test split, which changes the scores but not the weights. */
  weights: string;
  stage: Stage;
  steps: number;
  shards: number;
  dataFingerprint: string;
  /** The trial's stages before this one. */
  earlier: Node[];
  /** It starts from this one's last checkpoint. */
  parent?: Node;
  /** It reads this one's model, or else a file with this hash. */
  teacher?: Node;
  teacherFile?: string;
}

export type NamedData = Dataset & { fingerprint: string; testFingerprint: string };

export function withTestFingerprint(data: PreparedData): NamedData {
  const { clips, events, durations } = data.test;
  const audio = clips.map(({ name, path }) => [name, data.features.get(path)!.audio]);
  const scored = [audio, [...events], [...durations], [...data.tuning.durations]];
  return { ...data, testFingerprint: sha256(JSON.stringify(scored)) };
}

export const hashOfFile = (path: string): string => sha256(readFileSync(path));

const inOrder = (_: string, value: unknown): unknown =>
  isFields(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

const nameOf = (...parts: unknown[]): string => sha256(JSON.stringify(parts, inOrder)).slice(0, 16);

export class Naming {
  private readonly data = new Map<string, NamedData>();
  private readonly files = new Map<string, { hash: string; recipe: Recipe }>();

  /** `grounds` is whatever else decides the weights: the release, the kind of device and the threads. */
  constructor(
    private readonly grounds: object,
    private readonly nameData: (recipe: Recipe) => Promise<NamedData>,
  ) {}

  async nodesOf(stages: Stage[]): Promise<Node[]> {
    const nodes: Node[] = [];
    for (const stage of stages) {
      const data = await this.dataFor(stage.recipe);
      try {
        nodes.push(this.node(stages, stage, [...nodes], data));
      } catch (error) {
        throw new BadPoint(messageOf(error));
      }
    }
    return nodes;
  }

  private async dataFor(recipe: Recipe): Promise<NamedData> {
    const key = JSON.stringify(dataOptions(recipe));
    if (!this.data.has(key)) this.data.set(key, await this.nameData(recipe));
    return this.data.get(key)!;
  }

  private file(path: string): { hash: string; recipe: Recipe } {
    if (!this.files.has(path)) this.files.set(path, { recipe: readModel(path).recipe, hash: hashOfFile(path) });
    return this.files.get(path)!;
  }

  private node(stages: Stage[], stage: Stage, earlier: Node[], data: NamedData): Node {
    const { recipe } = stage;
    const { pretrained } = recipe.teachers;
    const parent = earlier.find((node) => node.stage.name === stage.continues);
    const source = earlier.find((node) => node.stage === teacherStage(stages, stage));
    const file = pretrained && !source ? this.file(pretrained.from) : undefined;
    const inherits = inheritsTeacher(stages, stage);
    const teachers = {
      ...recipe.teachers,
      pretrained: pretrained && { ...pretrained, from: source?.weights ?? file!.hash },
    };
    const settings = { ...recipe, teachers, epochs: undefined, maxSteps: undefined };
    const program = programOf({ recipe, pretrained: (source?.stage ?? file)?.recipe, classCount: data.classes.length });
    const lineage = nameOf(settings, parent?.weights, inherits, data.fingerprint, program, this.grounds);
    const steps = stepsIn(recipe, data);
    const weights = nameOf(lineage, steps);
    return {
      id: nameOf(weights, data.testFingerprint),
      lineage,
      weights,
      stage,
      steps,
      earlier,
      parent,
      shards: recipe.shards,
      dataFingerprint: data.fingerprint,
      ...(inherits ? {} : { teacher: source, teacherFile: file?.hash }),
    };
  }
}

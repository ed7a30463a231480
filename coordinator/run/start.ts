// Where a stage's state comes from: its own checkpoint, the stage that it continues, and its pre-trained teacher.
import { InputError } from '../../shared/errors.js';
import { frameSeconds, type Recipe } from '../../shared/recipe/schema.js';
import { teacherStage } from '../../shared/recipe/stages.js';
import { readModel, type ModelFile } from '../../shared/storage/model-file.js';
import { adamNames } from '../../shared/training/state.js';
import type { Vectors } from '../../shared/training/vectors.js';
import type { StageRecord } from '../store/store.js';
import { Checkpoints } from './checkpoints.js';
import { modelPath, type RunContext, type StageContext } from './context.js';

export interface Start {
  pretrained?: Recipe;
  priorSteps: number;
  /** What is missing starts afresh. */
  vectors: Vectors;
}

const CARRIED = ['student', 'teacher', ...adamNames('student')];

const parentOf = ({ record }: RunContext, stage: StageRecord): StageRecord | undefined =>
  record.stages.find(({ name }) => name === stage.continues);

/** A stage that keeps its parent's teacher takes it from the parent's checkpoint, as that may have tuned it. */
const inheritsTeacher = (context: RunContext, stage: StageRecord): boolean =>
  parentOf(context, stage)?.recipe.teachers.pretrained?.from === stage.recipe.teachers.pretrained?.from;

/** Refuses a teacher that does not fit its student, before any stage trains. */
export function checkTeacher(context: RunContext, stage: StageRecord, classes: string[]): void {
  const from = stage.recipe.teachers.pretrained?.from;
  if (from === undefined || stage.progress || inheritsTeacher(context, stage)) return;
  const teacher: Pick<ModelFile, 'recipe' | 'classes'> = {
    classes,
    ...(teacherStage(context.record.stages, stage) ?? readModel(from)),
  };
  const refuse = (cause: string) => new InputError(`teachers.pretrained.from: ${from} ${cause}`);
  if (JSON.stringify(teacher.classes) !== JSON.stringify(classes)) {
    throw refuse(`has the classes ${teacher.classes.join(', ')}, and the data has ${classes.join(', ')}`);
  }
  const [theirs, ours] = [teacher.recipe, stage.recipe].map((recipe) =>
    Number((1000 * frameSeconds(recipe)).toFixed(6)),
  );
  if (theirs !== ours) throw refuse(`gives a frame every ${theirs} ms, and its student one every ${ours} ms`);
}

function priorSteps(context: RunContext, stage: StageRecord): number {
  const parent = parentOf(context, stage);
  return parent ? parent.progress!.step + priorSteps(context, parent) : 0;
}

export function startOf(context: StageContext): Start {
  const { record, stage, folder } = context;
  const lastOf = (own: StageRecord): ModelFile => new Checkpoints(folder, own).read(own.progress!.step);
  const start = { priorSteps: priorSteps(context, stage) };
  if (stage.progress) return { ...start, ...lastOf(stage) };

  const parent = parentOf(context, stage);
  const last = parent && lastOf(parent);
  const vectors = Object.fromEntries(Object.entries(last?.vectors ?? {}).filter(([name]) => CARRIED.includes(name)));
  const from = stage.recipe.teachers.pretrained?.from;
  if (from === undefined) return { ...start, vectors };
  if (last && inheritsTeacher(context, stage)) {
    return { ...start, pretrained: last.pretrained, vectors: { ...vectors, pretrained: last.vectors.pretrained } };
  }
  const source = teacherStage(record.stages, stage);
  const teacher = readModel(source ? modelPath(folder, source) : from);
  return { ...start, pretrained: teacher.recipe, vectors: { ...vectors, pretrained: teacher.vectors[teacher.use] } };
}

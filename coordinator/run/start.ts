// Where a stage's state comes from: its own checkpoint, the stage that it continues, and its pre-trained teacher.
import { InputError } from '../../shared/errors.js';
import { outputMismatch } from '../../shared/models/compatible.js';
import type { Recipe } from '../../shared/recipe/schema.js';
import { teacherStage } from '../../shared/recipe/stages.js';
import { readModel, type ModelFile } from '../../shared/storage/model-file.js';
import { adamNames } from '../../shared/training/state.js';
import type { Vectors } from '../../shared/training/vectors.js';
import type { StageRecord } from '../store/records.js';
import { Checkpoints } from './checkpoints.js';
import { modelPath, stageFolder, type StageContext } from './context.js';

export interface Start {
  pretrained?: Recipe;
  priorSteps: number;
  /** What is missing starts afresh. */
  vectors: Vectors;
}

const CARRIED = ['student', 'teacher', ...adamNames('student')];

const parentOf = (stages: StageRecord[], stage: StageRecord): StageRecord | undefined =>
  stages.find(({ name }) => name === stage.continues);

/** A stage that keeps its parent's teacher takes it from the parent's checkpoint, as that may have tuned it. */
export const inheritsTeacher = (stages: StageRecord[], stage: StageRecord): boolean =>
  parentOf(stages, stage)?.recipe.teachers.pretrained?.from === stage.recipe.teachers.pretrained?.from;

/** Refuses a teacher that does not fit its student, before any stage trains. */
export function checkTeacher(stages: StageRecord[], stage: StageRecord, classes: string[]): void {
  const from = stage.recipe.teachers.pretrained?.from;
  if (from === undefined || stage.progress || inheritsTeacher(stages, stage)) return;
  const teacher: Pick<ModelFile, 'recipe' | 'classes'> = {
    classes,
    ...(teacherStage(stages, stage) ?? readModel(from)),
  };
  const mismatch = outputMismatch(teacher, { recipe: stage.recipe, classes }, 'its student');
  if (mismatch) throw new InputError(`teachers.pretrained.from: ${from} ${mismatch}`);
}

function priorSteps(stages: StageRecord[], stage: StageRecord): number {
  const parent = parentOf(stages, stage);
  return parent ? parent.progress!.step + priorSteps(stages, parent) : 0;
}

export function startOf(context: StageContext): Start {
  const {
    record: { stages },
    stage,
  } = context;
  const lastOf = (own: StageRecord): ModelFile => new Checkpoints(stageFolder(context, own)).read(own.progress!.step);
  const start = { priorSteps: priorSteps(stages, stage) };
  if (stage.progress) return { ...start, ...lastOf(stage) };

  const parent = parentOf(stages, stage);
  const last = parent && lastOf(parent);
  const vectors = Object.fromEntries(Object.entries(last?.vectors ?? {}).filter(([name]) => CARRIED.includes(name)));
  const from = stage.recipe.teachers.pretrained?.from;
  if (from === undefined) return { ...start, vectors };
  if (last && inheritsTeacher(stages, stage)) {
    return { ...start, pretrained: last.pretrained, vectors: { ...vectors, pretrained: last.vectors.pretrained } };
  }
  const source = teacherStage(stages, stage);
  const teacher = readModel(source ? modelPath(context, source) : from);
  return { ...start, pretrained: teacher.recipe, vectors: { ...vectors, pretrained: teacher.vectors[teacher.use] } };
}

import { loadRecipe } from '../../dist/shared/recipe/load.js';

export const CLASSES = ['Blender', 'Dishes', 'Dog', 'Frying', 'Running_water', 'Speech'];
export const CLIP_NAMES = ['strong.wav', 'weak.wav', 'unlabelled_1.wav', 'unlabelled_2.wav'];

/** The training set-up under which the official baseline's numbers were computed. */
export const parityRecipe = loadRecipe('baseline', [
  'batch={strong: 1, weak: 1, unlabelled: 2}',
  'model.dropout=0',
  'augment.mixup=null',
  'rampupEpochs=0',
  'learningRate=1e-4',
  'teachers.mean.lags=false',
]);

// The executor's entry point. Each group of methods is loaded when it is first needed, so that `detect` and `features`
// do not wait for the training code.
import { serve, type Method, type Methods } from '../process/serve.js';

const groups = {
  training: async () => (await import('./training-methods.js')).trainingMethods,
  prediction: async () => (await import('./prediction-methods.js')).predictionMethods,
  embedding: async () => (await import('./embedding-methods.js')).embeddingMethods,
  features: async () => (await import('./feature-methods.js')).featureMethods,
};

export type Purpose = keyof typeof groups;
type MethodsFor<Name extends Purpose> = Awaited<ReturnType<(typeof groups)[Name]>>;
export type ExecutorService = MethodsFor<'training'> &
  MethodsFor<'prediction'> &
  MethodsFor<'embedding'> &
  MethodsFor<'features'>;

const expected = groups[process.argv[2] as Purpose]();

async function find(name: string): Promise<Method> {
  const methods: Methods = { ...(await expected) };
  for (const load of Object.values(groups)) if (!(name in methods)) Object.assign(methods, await load());
  return methods[name];
}

serve(find);

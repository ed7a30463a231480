import { condaPart } from './conda.js';

export const audioLibraries = condaPart('audio', ['libsndfile=1.2.2', 'soxr=0.1.3']);

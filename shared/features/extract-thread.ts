// One thread of the piscina pool.
import { workerData } from 'piscina';
import { extractor } from './extractor.js';

export default extractor(workerData);

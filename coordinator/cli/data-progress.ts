import type { Progress } from '../../shared/data/threads.js';
import type { Display } from './display.js';

export const progressOn =
  (display: Display, task: string): Progress =>
  (done, total) =>
    display.showLine(`${task} ${done}/${total} files`);

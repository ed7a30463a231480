// Each command's code loads only when it runs, which keeps `--help` quick.
import type { Command } from 'commander';
import { addData } from './data.js';
import { addConverting } from './converting.js';
import { addScoring } from './scoring.js';
import { addSteering } from './steering.js';
import { addTraining } from './training.js';
import { addUpkeep } from './upkeep.js';

export function addCoordinatorCommands(program: Command): void {
  addTraining(program);
  addSteering(program);
  addScoring(program);
  addData(program);
  addConverting(program);
  addUpkeep(program);
}

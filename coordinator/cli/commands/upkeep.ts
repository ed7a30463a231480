import type { Command } from 'commander';
import { deviceOption, jsonOption, print } from '../../../shared/cli.js';

export function addUpkeep(program: Command): void {
  program
    .command('setup')
    .description('install the native libraries now, rather than at first use')
    .addOption(deviceOption())
    .action(async (options) => (await import('../setup.js')).setupCommand(options));

  program
    .command('doctor')
    .description('say which libraries and devices work, and what to do about the rest')
    .addOption(jsonOption())
    .action(async (options) => {
      const { doctorCommand, formatDiagnosis } = await import('../doctor.js');
      const diagnosis = await doctorCommand();
      print(diagnosis, options, formatDiagnosis);
      if (!diagnosis.ok) process.exitCode = 1;
    });
}

import bytes from 'bytes';
import { InvalidArgumentError, Option, type Command } from 'commander';

/** What `natsAddress` reads. */
export const natsOptions = (command: Command, purpose: string): Command =>
  command
    .addOption(new Option('--nats <url>', purpose).env('SEDFLEET_NATS'))
    .option('--nats-creds <file>', 'a NATS credentials file')
    .option('--nats-ca <file>', "verifies the NATS server's certificate");

export const diskBudgetOption = (): Option =>
  new Option('--disk-budget <size>', 'for the checkpoints of sweeps (default: 50GB)').argParser((text) => {
    const size = /^[\d.]+ ?[kmgtp]?b$/i.test(text) ? bytes.parse(text) : null;
    if (size === null) throw new InvalidArgumentError('Give a size such as 500MB or 50GB.');
    return size;
  });

import { InvalidArgumentError, Option } from 'commander';

export const count =
  (most: number) =>
  (text: string): number => {
    if (!/^[1-9]\d*$/.test(text) || Number(text) > most) {
      throw new InvalidArgumentError(`Give a whole number from 1 to ${most}.`);
    }
    return Number(text);
  };

export const deviceOption = (): Option =>
  new Option('--device <kind>', 'auto takes the NVIDIA GPUs if there are any')
    .choices(['auto', 'cpu', 'cuda'])
    .default('auto')
    .env('SEDFLEET_DEVICE');

export const jsonOption = (): Option => new Option('--json', 'print one JSON value');

export const tokenFileOption = (): Option =>
  new Option('--token-file <file>', "holds the coordinator's token, unless SEDFLEET_TOKEN does");

export function print<Result>(result: Result, { json }: { json?: boolean }, format: (result: Result) => string): void {
  console.log(json ? JSON.stringify(result) : format(result));
}

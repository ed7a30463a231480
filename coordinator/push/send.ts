// Sends what a coordinator lacks of a data set, until it has published the set.
import { open } from 'node:fs/promises';
import pLimit from 'p-limit';
import { InputError } from '../../shared/errors.js';
import type { PushClient } from './client.js';
import type { Gap, Piece } from './contents.js';
import type { LocalFile } from './scan.js';

/** With more on its way, a slow link would hold up the pings that keep the connection. */
const [CALL_BYTES, CALL_FILES, CALLS_AT_ONCE] = [2 ** 20, 256, 4];
/** The first round may build on a piece that a crash damaged. What fails its hash in the next has changed here. */
const ROUNDS = 2;

export interface Sent {
  sentFiles: number;
  sentBytes: number;
  removedFiles: number;
}

const lengthOf = ({ size, offset }: Gap): number => size - offset;

/** Small files share a call. A large one is a group by itself, whose pieces go in order. */
function grouped(gaps: Gap[]): Gap[][] {
  const groups: Gap[][] = [];
  let room = -1;
  for (const gap of gaps) {
    if (lengthOf(gap) > room || groups.at(-1)!.length === CALL_FILES) {
      groups.push([]);
      room = CALL_BYTES;
    }
    groups.at(-1)!.push(gap);
    room -= lengthOf(gap);
  }
  return groups;
}

async function readPiece(local: string, gap: Gap): Promise<Piece> {
  const data = Buffer.alloc(Math.min(lengthOf(gap), CALL_BYTES));
  const file = await open(local);
  await file.read(data, 0, data.length, gap.offset).finally(() => file.close());
  return { ...gap, data };
}

export async function sendFiles(
  name: string,
  files: LocalFile[],
  receiver: Pick<PushClient, 'publish' | 'send'>,
  onProgress: (sentBytes: number, totalBytes: number) => void,
): Promise<Sent> {
  const locals = new Map(files.map(({ hash, local }) => [hash, local]));
  const entries = files.map(({ path, hash, size }) => ({ path, hash, size }));
  const limit = pLimit(CALLS_AT_ONCE);
  let [sentFiles, sentBytes, totalBytes] = [0, 0, 0];

  async function sendGroup(gaps: Gap[]): Promise<void> {
    while (gaps.length > 0) {
      const pieces = await Promise.all(gaps.map((gap) => readPiece(locals.get(gap.hash)!, gap)));
      await receiver.send(pieces);
      for (const { data } of pieces) sentBytes += data.length;
      onProgress(sentBytes, totalBytes);
      gaps = pieces.map(({ data, ...gap }) => ({ ...gap, offset: gap.offset + data.length })).filter(lengthOf);
    }
  }

  for (let round = 0; ; round++) {
    const { gaps, removed } = await receiver.publish(name, entries);
    if (gaps.length === 0) return { sentFiles, sentBytes, removedFiles: removed };
    if (round === ROUNDS) throw new InputError(`${locals.get(gaps[0].hash)} changed while it was sent; push again`);
    sentFiles += gaps.length;
    for (const gap of gaps) totalBytes += lengthOf(gap);
    await Promise.all(grouped(gaps).map((group) => limit(sendGroup, group))).finally(() => limit.clearQueue());
  }
}

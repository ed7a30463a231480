import { basename, parse } from 'node:path';
import bytes from 'bytes';
import { findLayout } from '../../shared/data/dataset.js';
import { DESCRIPTION_FILE } from '../../shared/data/description.js';
import type { Layout } from '../../shared/data/layout.js';
import { endpointOf, type Access } from '../../shared/rpc/endpoint.js';
import { counted } from '../../shared/text.js';
import { PushClient } from '../push/client.js';
import { checkName } from '../push/manifest.js';
import { scanFiles } from '../push/scan.js';
import { sendFiles, type Sent } from '../push/send.js';
import { Panel } from './panel.js';

export interface Pushed extends Sent {
  name: string;
  files: number;
  bytes: number;
}

const nameOf = ({ path, root, isDesed }: Layout): string =>
  isDesed || basename(path) === DESCRIPTION_FILE ? basename(root) : parse(path).name;

export async function pushCommand(path: string, options: Access & { name?: string }): Promise<Pushed> {
  const layout = findLayout(path);
  const name = options.name ?? nameOf(layout);
  checkName(name);
  const display = new Panel();
  const client = new PushClient(endpointOf(options), display.log);
  try {
    const files = await scanFiles(layout, (done, total) => display.showLine(`Reading ${done}/${total} files`));
    const sent = await sendFiles(name, files, client, (done, total) =>
      display.showLine(`Sending ${bytes(done)} of ${bytes(total)}`),
    );
    return { name, files: files.length, bytes: files.reduce((sum, { size }) => sum + size, 0), ...sent };
  } finally {
    client.close();
    display.close();
  }
}

export function formatPush({ name, files, bytes: size, sentFiles, sentBytes, removedFiles }: Pushed): string {
  const sent = sentFiles === 0 ? 'Sent nothing' : `Sent ${counted(sentFiles, 'file')} (${bytes(sentBytes)})`;
  const removed = removedFiles === 0 ? '' : `, and removed ${counted(removedFiles, 'file')} that this copy lacks`;
  return `${sent}${removed}. The coordinator has ${counted(files, 'file')} (${bytes(size)}) as --data ${name}`;
}

// The Firefox on PATH, driven through Marionette. Playwright's BiDi client needs commands that the ESR lacks.
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { findProgram } from '../../../dist/shared/native/part.js';
import { startProcess } from '../../helpers/cli.js';
import { scratch } from '../../helpers/scratch.js';

export const FIREFOX = findProgram('firefox-esr') ?? findProgram('firefox');

/** It looks up no name, so it reaches only the address that it is given. */
const QUIET = {
  'network.dns.disabled': true,
  'network.trr.mode': 5,
  'network.proxy.type': 0,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'app.update.enabled': false,
  'app.normandy.enabled': false,
  'browser.safebrowsing.update.enabled': false,
  'datareporting.policy.dataSubmissionEnabled': false,
  'dom.push.connection.enabled': false,
  'extensions.update.enabled': false,
  'media.gmp-manager.updateEnabled': false,
};

/** A message is its length in bytes, a colon and JSON. */
async function* messagesFrom(socket) {
  let held = Buffer.alloc(0);
  for await (const bytes of socket) {
    held = Buffer.concat([held, bytes]);
    for (let start; (start = held.indexOf(':') + 1) > 0;) {
      const end = start + parseInt(held.toString('latin1', 0, start));
      if (held.length < end) break;
      yield JSON.parse(held.toString('utf8', start, end));
      held = held.subarray(end);
    }
  }
}

/** Its `evaluate` and `click` are like those of Playwright's pages, but wait for nothing. */
export async function openInFirefox(url) {
  const profile = scratch();
  // Without a sound card its audio clock never starts, so it gets its own virtual one.
  const settings = Object.entries({ ...QUIET, 'media.cubeb.force_mock_context': true, 'marionette.port': 0 });
  const lines = settings.map(([name, value]) => `user_pref("${name}", ${value});\n`);
  writeFileSync(join(profile, 'user.js'), lines.join(''));
  const firefox = startProcess(FIREFOX, ['--headless', '--marionette', '--no-remote', '--profile', profile], {
    HOME: profile,
  });
  const file = join(profile, 'MarionetteActivePort');
  const port = await firefox.waitFor(() => existsSync(file) && Number(readFileSync(file, 'utf8')), 'it listened');
  const socket = connect(port, '127.0.0.1');
  await once(socket, 'connect');
  const messages = messagesFrom(socket);
  await messages.next();

  let id = 0;
  async function call(command, parameters = {}) {
    const text = JSON.stringify([0, ++id, `WebDriver:${command}`, parameters]);
    socket.write(`${Buffer.byteLength(text)}:${text}`);
    const [, , error, result] = (await messages.next()).value;
    if (error) throw new Error(`${command}: ${error.message}`);
    return result?.value;
  }
  await call('NewSession');
  await call('SetWindowRect', { width: 1440, height: 1000 });
  await call('Navigate', { url });
  return {
    evaluate: (work, argument = null) =>
      call('ExecuteScript', { script: `return (${work})(arguments[0])`, args: [argument], sandbox: null }),
    async click(selector) {
      const [element] = Object.values(await call('FindElement', { using: 'css selector', value: selector }));
      await call('ElementClick', { id: element });
    },
    close() {
      socket.destroy();
      return firefox.kill('SIGTERM');
    },
  };
}

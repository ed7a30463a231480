// Chromium: the one on PATH, or else Debian's, unpacked into the cache. conda-forge has none.
import { readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { chromium } from 'playwright-core';
import { findProgram, NativePart, unpackDebianPackage } from '../../../dist/shared/native/part.js';
import { until } from '../../helpers/cli.js';

const PACKAGE = 'chromium-headless-shell';
const QUIET = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];

const unpacked = new NativePart('chromium', [PACKAGE], async (folder) => {
  await unpackDebianPackage(folder, PACKAGE).catch(({ message }) => {
    throw new Error(`${message}\nPut chromium or google-chrome on PATH.`);
  });
  const folders = [join(folder, 'usr/share/fonts'), '/usr/share/fonts'].map((path) => `<dir>${path}</dir>`);
  writeFileSync(
    join(folder, 'fonts.conf'),
    `<fontconfig>${folders.join('')}<cachedir>${folder}</cachedir></fontconfig>`,
  );
});

async function program() {
  const executablePath = ['chromium', 'chromium-browser', 'google-chrome']
    .map((name) => findProgram(name))
    .find(Boolean);
  if (executablePath) return { executablePath };
  await unpacked.ensure();
  const libraries = readdirSync(unpacked.path(), { recursive: true }).filter((name) => /\.so[.\d]*$/.test(name));
  const folders = new Set(libraries.map((name) => unpacked.path(dirname(name))));
  return {
    executablePath: unpacked.path('usr/lib/chromium', PACKAGE),
    env: { LD_LIBRARY_PATH: [...folders].join(':'), FONTCONFIG_FILE: unpacked.path('fonts.conf') },
  };
}

export const launchBrowser = async (args = []) =>
  chromium.launch({ ...(await program()), args: [...QUIET, ...args], handleSIGTERM: false });

/** `page.faults` gathers its errors, its breaches of the policy, and its requests to anywhere else. */
export async function openPage(browser, url) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 1300 }, ignoreHTTPSErrors: true });
  page.setDefaultTimeout(120_000);
  page.faults = [];
  page.on('pageerror', (error) => page.faults.push(error.stack));
  page.on(
    'console',
    (message) => message.type() === 'error' && page.faults.push(`${message.text()} ${message.location().url}`),
  );
  page.on('request', (request) => {
    if (![new URL(url).origin, 'null'].includes(new URL(request.url()).origin)) page.faults.push(request.url());
  });
  await page.goto(url);
  return page;
}

export const card = (page, name) => page.getByRole('region', { name, exact: true });

export const follow = (page, name) => page.getByRole('link', { name, exact: true }).first().click();

/** The leaderboard's trials that are in the page, from the top. */
export const trialsListed = (page) =>
  page.locator('tr[data-trial]').evaluateAll((rows) => rows.map((row) => Number(row.dataset.trial)));

function hasColour(canvas, wanted) {
  const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width || 1, canvas.height || 1);
  return data.some((_, at) => at % 4 === 0 && wanted.every((level, part) => Math.abs(data[at + part] - level) < 4));
}

export const drawn = (canvas, colour) => until(() => canvas.evaluate(hasColour, colour), `a line in ${canvas}`);

/** That of the first trial that is compared, and of the first class. */
export const FIRST_COLOUR = [0x64, 0x70, 0xf3];

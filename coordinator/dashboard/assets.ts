// The page and its files. A request only ever picks from this list.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { extname, join } from 'node:path';
import { packagePath } from '../../shared/util/paths.js';

const PAGE = 'coordinator/dashboard/page';
const LIBRARIES = {
  preact: 'preact',
  'preact/hooks': 'preact/hooks',
  'preact/jsx-runtime': 'preact/jsx-runtime',
  uplot: 'uplot/dist/uPlot.esm.js',
};

const { resolve } = createRequire(import.meta.url);

const filesIn = (folder: string, ...extensions: string[]): [string, string][] =>
  readdirSync(folder)
    .filter((name) => extensions.includes(extname(name)))
    .map((name) => [`page/${name}`, join(folder, name)]);

/** Paths by their names under /assets. */
export const ASSETS = new Map([
  ['uplot.css', resolve('uplot/dist/uPlot.min.css')],
  ...Object.entries(LIBRARIES).map(([name, module]): [string, string] => [`${name}.js`, resolve(module)]),
  ...filesIn(packagePath(PAGE), '.css', '.svg'),
  ...filesIn(packagePath('dist', PAGE), '.js'),
]);

const importMap = JSON.stringify({
  imports: Object.fromEntries(Object.keys(LIBRARIES).map((name) => [name, `./assets/${name}.js`])),
});

export const IMPORT_MAP_HASH = `sha256-${createHash('sha256').update(importMap).digest('base64')}`;

/** All are asked for at once, rather than a level of imports at a time. */
const links = [...ASSETS].map(([name, path]) => {
  // Within the page, as a browser asks for an icon again at each change of the address.
  if (extname(name) === '.svg') {
    return `<link rel="icon" href="data:image/svg+xml;base64,${readFileSync(path, 'base64')}">`;
  }
  return `<link rel="${extname(name) === '.css' ? 'stylesheet' : 'modulepreload'}" href="assets/${name}">`;
});

export const HTML = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>sedfleet</title>
<script type="importmap">${importMap}</script>
${links.join('\n')}
<script type="module" src="assets/page/main.js"></script>
<body></body>
</html>
`;

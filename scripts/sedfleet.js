#!/usr/bin/env node
import { existsSync } from 'node:fs';

// An installed package comes built, and has no build script.
const build = new URL('build.js', import.meta.url);
if (existsSync(build)) await import(build);
await import('../dist/scripts/cli.js');

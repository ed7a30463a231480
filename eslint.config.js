import js from '@eslint/js';
import globals from 'globals';
import typescript from 'typescript-eslint';

const mayNotImport = (files, ...folders) => ({
  files: [files],
  rules: { 'no-restricted-imports': ['error', { patterns: folders.map((folder) => `**/${folder}/**`) }] },
});

export default typescript.config(
  { ignores: ['dist', 'proto/generated'] },
  js.configs.recommended,
  typescript.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { curly: ['error', 'multi-line'] } },
  {
    files: ['**/*.{ts,tsx}'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/no-floating-promises': 'error',
    },
  },
  // These tests hand functions to the browser.
  { files: ['test/dashboard/**'], languageOptions: { globals: globals.browser } },
  mayNotImport('shared/**', 'coordinator', 'worker'),
  mayNotImport('worker/**', 'coordinator'),
  mayNotImport('coordinator/**', 'worker'),
);

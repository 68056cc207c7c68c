import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

export default defineConfig(
  // The cases are careless on purpose.
  { ignores: ['dist', 'out', 'node-addon/test/cases'] },
  js.configs.recommended,
  { files: ['**/*.js', '**/*.mjs'], languageOptions: { globals: globals.node } },
  {
    files: ['**/*.ts'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  {
    // `= undefined` gives a function the length that Web IDL asks for.
    files: ['engine/runtime/**/*.ts'],
    rules: { '@typescript-eslint/no-useless-default-assignment': 'off' },
  },
);

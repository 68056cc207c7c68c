// `donky doctor` says which V8 tenants run on.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { pin } from '../../build/lib/deps.mjs';
import { ROOT, runNode } from './support.mjs';

it("gives the version and the date of the engine's V8", () => {
  const doctor = (...args) => runNode([join(ROOT, 'dist/cli/main.js'), 'doctor', ...args]).stdout;
  const { v8 } = JSON.parse(doctor('--json'));
  assert.deepEqual(v8, { version: pin('v8_version'), date: pin('v8_date') });
  assert.match(v8.date, /^\d{4}-\d\d-\d\d$/);
  assert.ok(readFileSync(join(ROOT, 'dist/native/donky-engine')).includes(`${v8.version}\0`));
  assert.ok(doctor().includes(`V8 ${v8.version}, of ${v8.date}.`));
});

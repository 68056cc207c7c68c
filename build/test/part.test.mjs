import assert from 'node:assert/strict';
import { it } from 'node:test';
import { checkPart, toPart } from '../runtime/part.mjs';

const partOf = (body, kind = 'sealed') => toPart(`${body};var a;export{a}`, kind);

it('refuses a part that is sloppy', () => {
  assert.throws(() => checkPart('const window={};"use strict";', 'sealed'), /must be strict/);
  assert.throws(() => partOf('with({}){}'), /strict mode/);
});

it('refuses a global that is not bound', () => {
  for (const kind of ['sealed', 'bootstrap', 'private']) {
    for (const name of ['fetch', 'eval', 'arguments']) {
      assert.throws(() => partOf(`typeof ${name}`, kind), new RegExp(`the globals ${name}`));
    }
  }
  assert.throws(() => checkPart('"use strict";new Map', 'sealed'), /the globals Map/);
  assert.match(partOf('new Map'), /const\{Map\}=engine\.originals\(\)/);
});

it('refuses any use of a native but a call', () => {
  for (const body of ['[engine]', '[engine.now]', 'engine["now"]()', 'engine.now.call()']) {
    assert.throws(() => partOf(body), /may be used only as/);
  }
});

it('refuses syntax that it cannot seal', () => {
  for (const body of [
    '[a]=[1]',
    'const{...rest}={}',
    'try{}catch({message}){}',
    'async function*f(){yield}',
    'async function f(){for await(const b of a);}',
    'a?.b',
    'a``',
    'import("a")',
    'let $_get',
  ]) {
    assert.throws(() => partOf(body), /A sealed part cannot use/, body);
  }
});

// What one input of REPL mode means, and where its errors point.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { onOneBackend } from './support.mjs';

const FILES = {
  lib: 'export let count = 0; export const bump = () => ++count; export default "lib"',
  'data.json': '{ "a": 1 }',
  'old.cjs': 'exports.twice = (n) => 2 * n',
  'src/near.js': 'export default "near"',
  lazy: 'export function then() { throw new Error("called") }',
};

onOneBackend(({ create }) => {
  const start = () => {
    const tenant = create({ modules: { load: (name) => FILES[name] }, nodeCompat: true });
    return (source, options) => tenant.eval(source, { repl: true, ...options });
  };
  const check = async (rows) => {
    const run = start();
    for (const [source, value] of rows) {
      assert.deepEqual(await run(source).catch((error) => error), value, source);
    }
  };

  it('gives what a script gives', async () => {
    const tenant = create();
    tenant.checkpoint();
    for (const source of [
      '',
      '// nothing',
      '1;; // one',
      '1 /* one */',
      '"text"',
      '1, 2',
      '\ufeff#!/bin/donky\r\nlet a = 1\r\na',
      'if (0) 1; else 2',
      'if (0)1;else(2)',
      '1; if (0) 2',
      'if (1) { 1; var a = 2 }',
      'if (1) { 1; if (0) 2 }',
      'try { 1; null.a } catch {}',
      'try { null.a } catch ({ name }) { name } finally { 3 }',
      'for (var i = 0, n; i < 3; i++) i * 2',
      'for (var [k, v = 2] of [[1]]) k + v',
      'for (var async of [1]) async',
      'for (const k in { a: 1 }) { k; continue }',
      'a: for (;;) { 1; b: for (;;) { 2; break a } }',
      'a: { 1; break a; 2 }',
      'let i = 0; do i++; while (i < 3) i',
      'switch (1) { case 1: "a"; case 2: "b"; break; default: "c" }',
      'with ({ a: 1 }) a',
      'f(); function f() { return 1 }',
      'function f() { return 1 } function f() { return 2 } f()',
      'let a\n[a] = [1]\na',
      'let a = 1\nconst [b] = [2]\nvar { c } = { c: 3 }\nclass K {}\n[a, b, c]',
      'const f = () => {}\n(1)',
      'const{a,b:[c,,...d],["e"]:e=a+1,...r}={a:1,b:[2,3,4],z:5};[a,c,d,e,r]',
      'const a = () => {}, { b = class {} } = {}, [c = (function () {})] = []; var d = () => {}; [a, b, c, d].map((f) => f.name)',
      'function f( a ) { return a /* ! */ } class K { m() {} } const g = async  x => x; `${[f, K, g]}`',
      'class A { static a = A.name } class B extends A {} B.a',
      'var a = typeof b; var b = 1; a',
      'const f = 1; { function f() {} } f',
      'var before = typeof f; { var r = f(); function f() { return 1 } } [before, r, f()]',
      'switch (0) { case 0: function f() { return 1 } } if (1) function g() { return 2 } f() + g()',
      '"use strict"; { function f() {} } [typeof f, (function () { return this })()]',
      '[this === globalThis, typeof arguments, typeof exports]',
      'loose = 1; var kept; [loose, "kept" in globalThis]',
      'const o = {}; o.a.b()',
      'const o = {}; (o.m = function () { return new Error().stack.split(/\\s+/)[2] })()',
      'const a = [function () { return new Error().stack.includes("$") }]; a[0]()',
      'const a = 1; a++',
      'const a = 1, b = 2, c = 3; [a<b>(c), a < b > (0), Math.max(a<b, c>(a))]',
      'const a = 0, b = 1, c = 2; a ? (b) : d => c; var type = 1, as = 2; type\nas',
      'a = 1, b = 2, c = 3; a<b>(c)',
      'module = 1; globalThis.module',
      'Promise.resolve(1)',
      '{ let a = 1; a }',
      '{ 1 }',
    ]) {
      const outcomes = [];
      for (const repl of [false, true]) {
        tenant.reset();
        const failure = (error) => (error.name === 'SyntaxError' ? error.name : String(error));
        outcomes.push(await tenant.eval(source, { repl }).catch(failure));
      }
      assert.deepEqual(outcomes[1], outcomes[0], source);
    }
  });

  it('awaits and returns at the top level', () =>
    check([
      ['await 1', 1],
      ['await (Promise.resolve(1))', 1],
      ['await 0; Promise.resolve(2)', 2],
      ['async function* g() { yield 1; yield 2 } for await (const n of g()) n * 2', 4],
      ['for await (var m of g()); m', 2],
      ['const { a = await 3 } = {}; class K { [await "k"] = a } new K().k', 3],
      ['try { await Promise.reject(4) } catch (n) { n }', 4],
      ['const log = []; { using r = { [Symbol.dispose]: () => log.push(1) } } log', [1]],
      ['await using r = { [Symbol.asyncDispose]: async () => log.push(2) }; log', [1, 2]],
      ['return 1; 2', 1],
      ['if (true) return{ a: await 1 }\n2', { a: 1 }],
      ['for (;;) { 1; return }', undefined],
      ['try { return 1 } finally { 2 }', 1],
      ['1; const declared = 2', undefined],
    ]));

  it('takes braces at the end for an object', () =>
    check([
      ['{ a: 1 }', { a: 1 }],
      ['{}', {}],
      ['// first\n{ "a": 1, b: await 2 }; // last', { a: 1, b: 2 }],
      ['const a = 1\n{ a, ...{ b: 2 } }', { a: 1, b: 2 }],
      ['{ a: 1 as number, b: <number>2 };', { a: 1, b: 2 }],
      ['const c: number = 3; { a, c: c!, d: 4 }', { a: 1, c: 3, d: 4 }],
      ['if (a)\n{ a }', 1],
    ]));

  it('takes TypeScript', () =>
    check([
      ['interface P { x: number } type Q = P[]; declare const z: 1', undefined],
      ['const p = { x: 1 } satisfies P as P; p!.x', 1],
      ['function id<T>(x: T): T;\nfunction id(x: any) { return x }', undefined],
      ['id<number>(2)', 2],
      ['await id<P>(3)', 3],
      ['new Set<Date>([4]).size', 1],
      ['class U {} id<U>(5)', 5],
      ['abstract class A { constructor(public n: number) {} } class B extends A {} new B(6).n', 6],
      ['enum E { A = 1 } enum E { B = 2 } E.A + E.B', 3],
      ['id<E>(7)', 7],
      ['export const enum E { C }', undefined],
      ['E', { 0: 'C', C: 0 }],
    ]));

  it('imports, exports and requires', async () => {
    await check([
      ['name + bump(); import name, { count, bump } from "lib"; name + count', 'lib1'],
      ['bump(); count', 2],
      ['import * as all from "lib"; import "lib"; all === await import("lib")', true],
      ['import data from "data.json" with { type: "json" }; data', { a: 1 }],
      ['import { join as j } from "node:path"; const n: number = 1', undefined],
      ['j("a", "b")', 'a/b'],
      ['import type { T } from "none"; import { type U, V } from "lib"; let v: V', undefined],
      ['import { then } from "lazy"; typeof then', 'function'],
      ['const { twice } = require("old.cjs"); twice(2)', 4],
      ['import path = require("path"); path.sep', '/'],
      ['if (require.main === module) __dirname', '/'],
      ['export const a = 1; export function b() { return 2 } export class C {}', undefined],
      ['export { a, b as c }; export * from "lib"; export var d = 3; a + b() + d + C.name', '6C'],
      ['export default function main() { return 1 }', undefined],
      ['export default { a: main() }', { a: 1 }],
      ['export default async function () {}\n[1]', [1]],
      ['const require = (await import("module")).createRequire(import.meta.url)', undefined],
      ['require.main', undefined],
    ]);
    const run = start();
    assert.equal(await run('import a from "./near.js"; a', { filename: 'src/a.js' }), 'near');
    await assert.rejects(run('import { nothing } from "lib"'), /export named 'nothing'/);
    await assert.rejects(run('import b from "lib"; import "none"'), /Cannot find module 'none'/);
    assert.equal(await run('typeof b'), 'undefined');
  });

  // The caret marks the place that the first frame must name.
  it('points at the line and column of an error', async () => {
    const run = start();
    for (const marked of [
      '^missing',
      'const a = 1, { b } = { b: 2 }; var c = a + ^missing',
      'await 0\r\nif (true) { 1; throw ^new Error() }',
      'function f() { null.^x } f()',
      'import "lib"; export class K { static { ^missing } }',
      'const n: number = 1 as number; const m: Map<string, 1> = ^missing',
      'enum E { A, B }; let e: E = ^missing',
      'const {\n  a,\n  b = ^missing } = {}',
      'let a = 1\nlet b = ^)',
      'let a: number = 1\nlet b: string = ^)',
      'let a; let ^a',
      '{ a: 1, b: ^] }',
      'let a = 1; if (a) { ^import "lib" }',
      'foo(^',
      'function cut(a)^',
      'function f() { ^await 1 }',
    ]) {
      const lines = marked.slice(0, marked.indexOf('^')).split('\n');
      const place = `cell.txt:${lines.length + 10}:${lines.at(-1).length + 1}`;
      const options = { filename: 'cell.txt', lineOffset: 10 };
      const { stack } = await run(marked.replace('^', ''), options).catch((error) => error);
      assert.equal(/cell.txt:\d+:\d+/.exec(stack)?.[0], place, marked);
      assert.doesNotMatch(stack, /\$\$repl|donky:/);
    }
    await run('const a = 1, late = () => a.b.c');
    const { stack } = await run('let b = late()').catch((error) => error);
    assert.deepEqual(stack.split('\n').slice(1), [
      '    at late (<repl>:1:31)',
      '    at <repl>:1:9',
    ]);
    await assert.rejects(run('1 +* 2'), { name: 'SyntaxError', message: "Unexpected token '*'" });
  });
});

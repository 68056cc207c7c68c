// A small program, minified, with its source map.
import assert from 'node:assert/strict';
import { transformSync } from 'esbuild';
import { at, thrownFrames, withMap } from './stacks-support.mjs';

export const SOURCE = `interface Order { total: number }
function checkOrder(order: Order): void {
  if (order.total < 0) throw new RangeError('négatif');
}
export const submitOrder = (total: number) => checkOrder({ total });
class Cart { constructor() { submitOrder(-1); } }
new Cart();`;
export const framesIn = (file) => [
  `checkOrder (${file}:${at(SOURCE, 'new RangeError')})`,
  `submitOrder (${file}:${at(SOURCE, 'checkOrder({')})`,
  `new Cart (${file}:${at(SOURCE, 'submitOrder(-1')})`,
];
export const built = transformSync(SOURCE, {
  loader: 'ts',
  format: 'iife',
  minify: true,
  sourcefile: 'shop.ts',
  sourcemap: 'external',
});
export const [CODE, MAP] = [built.code, JSON.parse(built.map)];
export const INLINE = withMap(CODE, MAP);
export const beside = (url) => `${CODE}//# sourceMappingURL=${url}\n`;
export const top = async (action) => (await thrownFrames(action)).slice(0, 3);
export const isUnmapped = ([frame], file) => assert.ok(frame.includes(`(${file}:1:`), frame);

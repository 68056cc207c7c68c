// What build/runtime/seal.mjs makes a part use, in place of syntax that a script could intercept.
import {
  ARRAY_METHODS,
  ARRAY_STATICS,
  BUFFER_METHODS,
  TYPED_ARRAY_METHODS,
  TypedArray,
} from './arrays';
import { iterate } from './iteration';
import {
  DATE_METHODS,
  ERROR_METHODS,
  OBJECT_METHODS,
  OBJECT_STATICS,
  REFLECT_STATICS,
  constructorOf,
} from './objects';
import { apply, call, isArray, ownKeys } from './originals';
import { PROMISE_METHODS, PROMISE_STATICS, awaitable, resolution } from './promises';
import {
  get,
  has,
  inherits,
  instanceOf,
  invoke,
  objectPrototype,
  set,
  toString,
  view,
} from './properties';
import { sharedKeys, substitute } from './snapshots';
import { REGEXP_METHODS, STRING_METHODS } from './strings';

/**
 * Some built-ins themselves look things up on shared objects. In its snapshot, `object` gets a safe
 * method for each of those that the parts use. The rest are `unsafe`, and fail in any test of a part
 * that starts to use them.
 */
function replace(object: object, methods: object, unsafe: string[] = []): void {
  for (const key of iterate(ownKeys(methods))) substitute(object, key, methods[key as never]);
  for (const key of iterate(unsafe)) {
    substitute(object, key, () => {
      throw new TypeError(`A sealed part cannot use ${key}()`);
    });
  }
}

replace(Object, OBJECT_STATICS, ['groupBy']);
replace(objectPrototype, OBJECT_METHODS);
replace(Reflect, REFLECT_STATICS, ['set']);
replace(Error.prototype, ERROR_METHODS);
replace(Date.prototype, DATE_METHODS);
replace(Array, ARRAY_STATICS, ['fromAsync']);
replace(Array.prototype, ARRAY_METHODS);
replace(TypedArray, {}, ['from']);
replace(TypedArray.prototype, TYPED_ARRAY_METHODS, ['filter', 'map']);
replace(ArrayBuffer.prototype, BUFFER_METHODS);
replace(String.prototype, STRING_METHODS);
replace(RegExp.prototype, REGEXP_METHODS);
replace(Promise, PROMISE_STATICS, ['allSettled', 'any', 'race', 'try']);
replace(Promise.prototype, PROMISE_METHODS);

export const operations = {
  apply,
  awaitable,
  call,
  constructorOf,
  get,
  has,
  inherits,
  instanceOf,
  invoke,
  isArray,
  iterate,
  objectPrototype,
  resolution,
  set,
  sharedKeys,
  toString,
  view,
};

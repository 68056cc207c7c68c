// The values that a tenant is given to keep: `globals`, and a site's `env`. A copy of a class's
// instance would lose its methods and bring all its fields, such as a database client's password. So
// instances are refused.
import { types } from 'node:util';
import { type Describer, type ExportFunction, encode } from './encode';
import { opaqueTagOf } from './hidden-state';
import { isError } from './host-errors';

const BUILT_INS = [
  Array.isArray,
  types.isMap,
  types.isSet,
  types.isDate,
  types.isRegExp,
  types.isArrayBuffer,
  types.isBoxedPrimitive,
];

/** By its shape, because `vm` and test runners have an `Object.prototype` for each context. */
export function isObjectPrototype(object: object): boolean {
  return Reflect.getPrototypeOf(object) === null && Object.hasOwn(object, 'isPrototypeOf');
}

/** The prototypes that give `object` any members, apart from `Object.prototype`. */
function classesOf(object: object): object[] {
  const classes: object[] = [];
  for (let link: object | null = object; (link = Reflect.getPrototypeOf(link));) {
    if (!isObjectPrototype(link) && Reflect.ownKeys(link).length > 0) classes.push(link);
  }
  return classes;
}

function isInstance(object: object): boolean {
  const { length } = classesOf(object);
  if (length === 0 || object === process.env) return false;
  // The encoder copies no object's field of the first two, and refuses the third.
  if (ArrayBuffer.isView(object) || isError(object) || opaqueTagOf(object)) return false;
  return length > 1 || !BUILT_INS.some((is) => is(object));
}

/** The shortest way from `root` to `target`, if it is by data properties. */
function pathTo(target: object, root: unknown, name: string): string {
  const paths = new Map([[root, name]]);
  for (const [object, path] of paths) {
    if (object === target) return path;
    if (typeof object !== 'object' || object === null || ArrayBuffer.isView(object)) continue;
    for (const [key, { value }] of Object.entries(Object.getOwnPropertyDescriptors(object))) {
      if (!paths.has(value)) paths.set(value, `${path}.${key}`);
    }
  }
  return `A value in ${name}`;
}

/** Encodes `first` and `globals`, which a TypeError calls `name`. Functions run in the host. */
export function encodeGlobals(
  first: unknown,
  globals: object,
  name: string,
  exportFunction: ExportFunction | undefined,
  handles?: Describer,
): Buffer {
  const refuseInstance = (object: object): undefined => {
    if (!isInstance(object)) return;
    const { constructor } = classesOf(object)[0] as { constructor?: { name?: string } };
    const kind = constructor?.name && constructor.name !== 'Object' ? constructor.name : 'a class';
    throw new TypeError(
      `${pathTo(object, globals, name)} is an instance of ${kind}, and a copy would have all its ` +
        'fields and none of its methods. Give a plain object of the functions and data that the ' +
        `tenant needs${handles ? ', or wrap it in expose()' : ''}.`,
    );
  };
  refuseInstance(globals);
  const options = { exportFunction, exportObject: refuseInstance, handles, name };
  return encode(first, { ...globals }, options);
}

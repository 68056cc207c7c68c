// A `.wasm` file as a module. As in Node, its exports are those of an instance, whose imports are
// modules. As on Cloudflare Workers, its default export is the WebAssembly.Module.
//
// It becomes an ES module with a generated text, so that V8 orders it among its imports, cycles too.
import { type EsModule, entryOfValue } from './entry';

type Descriptors = { module: string; name: string }[];

declare const WebAssembly: {
  Module: {
    new (bytes: Uint8Array, options: object): object;
    imports(module: object): Descriptors;
    exports(module: object): Descriptors;
  };
  Instance: new (module: object, imports: object) => { exports: object };
};

const quoted = (text: string): string => JSON.stringify(text);

export function compileWasm(name: string, bytes: Uint8Array): EsModule {
  const module = new WebAssembly.Module(bytes, { __proto__: null, builtins: ['js-string'] });
  const specifiers = [...new Set(WebAssembly.Module.imports(module).map((each) => each.module))];
  const names = WebAssembly.Module.exports(module).map((each) => each.name);
  if (!names.includes('default')) names.push('default');
  const namespaces = specifiers.map((_, i) => `i${String(i)}`);
  const source = [
    ...specifiers.map((specifier, i) => `import * as i${String(i)} from ${quoted(specifier)};`),
    `const all = import.meta.instantiate([${namespaces.join()}]);`,
    ...names.map((each, i) => {
      const local = `e${String(i)}`;
      return `const ${local} = all[${quoted(each)}]; export { ${local} as ${quoted(each)} };`;
    }),
  ].join('');
  return {
    name,
    source,
    record: engine.compileModule(name, source, undefined),
    compiled: entryOfValue(name, module),
    instantiate(given) {
      const imports = Object.create(null) as Record<string, unknown>;
      specifiers.forEach((specifier, i) => (imports[specifier] = given[i]));
      return { default: module, ...new WebAssembly.Instance(module, imports).exports };
    },
  };
}

// The WebAssembly Web API. engine/fetch/wasm-streaming.cc puts these on `WebAssembly`.
//
// V8's own versions compile in the background, where a domain that is between calls would not hear
// that they had finished. These read the whole body, and then compile it as `compile` does.
import { isObject } from './shared/idl';

declare const WebAssembly: {
  Module: new (bytes: ArrayBuffer, options: unknown) => object;
  Instance: new (module: object, imports: unknown) => object;
};

async function bytesOf(source: unknown): Promise<ArrayBuffer> {
  const response: unknown = await source;
  if (!engine.use('http', 'isResponse')(response)) {
    throw new TypeError('The source must be a Response, or a promise of one.');
  }
  const type = response.headers.get('content-type');
  if (type?.toLowerCase() !== 'application/wasm') {
    throw new TypeError(
      `The response's Content-Type must be application/wasm, not ${String(type)}.`,
    );
  }
  if (!response.ok) throw new TypeError(`The response has the status ${String(response.status)}.`);
  return response.arrayBuffer();
}

export const compileStreaming = async (
  source: unknown,
  options: unknown = undefined,
): Promise<object> => new WebAssembly.Module(await bytesOf(source), options);

export const instantiateStreaming = async (
  source: unknown,
  imports: unknown = undefined,
  options: unknown = undefined,
): Promise<object> => {
  if (imports !== undefined && !isObject(imports))
    throw new TypeError('The imports must be an object.');
  const module = await compileStreaming(source, options);
  return { module, instance: new WebAssembly.Instance(module, imports) };
};

for (const [value, each] of Object.entries({ compileStreaming, instantiateStreaming })) {
  Object.defineProperty(each, 'name', { value });
}

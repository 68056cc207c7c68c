// whatwg-url's objects, which stand behind those of url.ts.
import { URL, URLSearchParams } from 'whatwg-url';

type Members = Record<string, unknown>;

export function newUrl(url: string, base: string | undefined): object {
  return new URL(url, base);
}

export function canParse(url: string, base: string | undefined): boolean {
  return URL.canParse(url, base);
}

export function newSearchParams(query: string): object {
  return new URLSearchParams(query);
}

export function read(object: object, name: string): unknown {
  return (object as Members)[name];
}

export function write(object: object, name: string, value: string): void {
  (object as Members)[name] = value;
}

export function send(object: object, name: string, first?: string, second?: string): unknown {
  return Reflect.apply(read(object, name) as () => unknown, object, [first, second]);
}

/** Undefined at the end. */
export function next(
  iterator: Iterator<string | string[], undefined>,
): string | string[] | undefined {
  return iterator.next().value;
}

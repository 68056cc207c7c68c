// Gets a script's source map. A stack is never worth the tenant's life or the call's deadline, so
// this gives up when it has used its share of the memory or the time that is left.
import type { Steps } from '../../../protocol/linker';
import { Service } from '../../../protocol/schema';
import { asLocation } from '../modules/names';
import { type PrivateObject, callPrivate } from '../shared/private';

export interface Budget {
  bytes: number;
  /** By `engine.now()`. */
  until: number;
  /** Tries to make `bytes` larger. */
  enlarge?: (() => void) | undefined;
}

/** A script chooses the name that is `shown`, with a sourceURL comment. So the host is told the other. */
export interface Names {
  shown: string;
  compiled: string;
}

export interface Read {
  map: PrivateObject;
  bytes: number;
}

/** This much takes too little time to matter, and a busy machine should not lose it its map. */
const SHORT_LENGTH = 128 * 1024;
/** JSON.parse cannot be interrupted. A slow machine takes about a millisecond for this much. */
const BYTES_IN_MS = 1_000_000;

const loadMap = engine.hostFunction(Service.loadMap);
const readPiece = engine.hostFunction(Service.readModule);

/** `answer` is as `load`'s. The host holds a long text until it is told that no more is wanted. */
function* fromHost(answer: unknown): Generator<string> {
  if (typeof answer !== 'number') {
    yield (answer as { source: string }).source;
    return;
  }
  let piece: unknown;
  try {
    while (typeof (piece = readPiece(answer)) === 'string') yield piece;
  } finally {
    if (typeof piece === 'string') readPiece(answer, true);
  }
}

function* inline(url: string): Generator<string> {
  for (let at = 0; at < url.length;) {
    const [piece, next] = callPrivate('source-maps', 'inlinePiece', url, at);
    yield piece;
    at = next;
  }
}

/**
 * Gives 'over budget' if a larger one might do, and 'none' for a map that is missing or damaged. If
 * the host is asked, and `mayWait` is false, it answers at once.
 */
export function* readMap(
  { shown, compiled }: Names,
  url: string,
  budget: Budget,
  mayWait: boolean,
): Steps<Read | 'over budget' | 'none'> {
  let [bytes, length] = [0, 0];
  const isLate = (ms: number): boolean =>
    length > SHORT_LENGTH && engine.now() + ms >= budget.until;
  const fits = (): boolean => {
    if (bytes > budget.bytes) budget.enlarge?.();
    return bytes <= budget.bytes && !isLate(bytes / BYTES_IN_MS);
  };
  let pieces = inline(url);
  let name = shown;
  try {
    if (url.slice(0, 5).toLowerCase() !== 'data:') {
      const given = url.startsWith('/') || url.includes(':') ? url : `./${url}`;
      const { specifier = given, referrer = compiled } = asLocation(given, compiled, true) ?? {};
      const found = (yield loadMap(specifier, referrer, mayWait)) as [string, unknown] | undefined;
      if (!found) return 'none';
      name = found[0];
      pieces = fromHost(found[1]);
    }
    const map = callPrivate('source-maps', 'newMap', name);
    for (const piece of pieces) {
      bytes = callPrivate('source-maps', 'addMapText', map, piece);
      length += piece.length;
      if (!fits()) return 'over budget';
    }
    callPrivate('source-maps', 'parseMap', map);
    while (callPrivate('source-maps', 'markMap', map)) {
      if (isLate(0)) return 'over budget';
    }
    return { map, bytes };
  } catch (error) {
    // The stack may have been nearly full, which says nothing of the map.
    if (error instanceof RangeError && error.message.startsWith('Maximum call stack')) throw error;
    return 'none';
  }
}

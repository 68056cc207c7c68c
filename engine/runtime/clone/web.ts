// The web objects that the standards let structuredClone copy or transfer.
import { hiddenState } from '../../../protocol/refusal';
import { domError } from '../shared/idl';

type Streams = Parts['streams'];
type Readable = InstanceType<Streams['ReadableStream']>;
type Writable = InstanceType<Streams['WritableStream']>;
type Transform = InstanceType<Streams['TransformStream']>;

const TRANSFERABLE = /^(?:MessagePort|(?:Readable|Writable|Transform)Stream)$/;

function copyError(error: Error, className: string): object {
  const { quota, requested } = error as { quota?: unknown; requested?: unknown };
  const copy: object =
    className === 'QuotaExceededError'
      ? new (engine.use('base', className))(error.message, {
          quota: quota ?? undefined,
          requested: requested ?? undefined,
        })
      : domError(error.name, error.message);
  const { stack } = error;
  if (typeof stack === 'string') (copy as Error).stack = stack;
  return copy;
}

/** The copy, or else the reason that there is none. */
export function copyOf(object: object): object | string {
  const name = engine.webClassOf(object);
  // It is process.env, which V8 leaves to its embedder.
  if (name === undefined) return { ...object };
  if (TRANSFERABLE.test(name)) {
    return `#<${name}> could not be cloned, because it is not in the transfer list.`;
  }
  let copy: object | undefined;
  if (name === 'Blob' || name === 'File') copy = engine.use('blob', 'cloneBlob')(object);
  else if (name === 'CryptoKey') copy = engine.use('crypto', 'cloneCryptoKey')(object);
  // Node's. It never changes, so it can be its own copy.
  else if (name === 'KeyObject') copy = object;
  else if (engine.inspectKind(object) === 'NativeError') copy = copyError(object as Error, name);
  return copy ?? hiddenState(name);
}

/** `taken` has the streams that come earlier in the list, which will be locked by then. */
function obstacleTo(object: object, taken: object[]): string | undefined {
  if (engine.inspectKind(object) === 'ArrayBuffer') {
    if ((object as ArrayBuffer).detached) return 'A detached ArrayBuffer';
    return engine.isDetachable(object as ArrayBuffer) ? undefined : "A WebAssembly memory's buffer";
  }
  const name = engine.isProxy(object) ? undefined : engine.webClassOf(object);
  if (name === undefined || !TRANSFERABLE.test(name)) {
    return `#<${name ?? engine.inspectClass(object)}>`;
  }
  if (name === 'MessagePort') {
    return engine.use('messaging', 'isOpenPort')(object) ? undefined : 'A detached MessagePort';
  }
  const { readable, writable } = object as Transform;
  const ends = name === 'TransformStream' ? [readable, writable] : [object as Readable];
  if (ends.some((end) => end.locked || taken.includes(end))) return 'A locked stream';
  taken.push(...ends);
  return undefined;
}

export function checkTransfer(list: object[]): void {
  const taken: object[] = [];
  for (const object of list) {
    const obstacle = obstacleTo(object, taken);
    if (obstacle) throw domError('DataCloneError', `${obstacle} could not be transferred.`);
  }
}

/** A transferred stream is piped to the original, and its chunks are cloned on the way. */
function newCloningPipe(): Transform {
  const clone = engine.use('clone', 'structuredClone');
  return new (engine.use('streams', 'TransformStream'))({
    transform(chunk, controller) {
      controller.enqueue(clone(chunk));
    },
  });
}

function transferReadable(stream: Readable): Readable {
  const pipe = newCloningPipe();
  stream.pipeTo(pipe.writable).catch(() => undefined);
  return pipe.readable;
}

function transferWritable(stream: Writable): Writable {
  const pipe = newCloningPipe();
  pipe.readable.pipeTo(stream).catch(() => undefined);
  return pipe.writable;
}

/** `object` has passed checkTransfer(). */
export function transfer(object: object): object {
  if (engine.inspectKind(object) === 'ArrayBuffer') {
    return ArrayBuffer.prototype.transfer.call(object);
  }
  const name = engine.webClassOf(object);
  if (name === 'MessagePort') return engine.use('messaging', 'transferPort')(object);
  if (name === 'ReadableStream') return transferReadable(object as Readable);
  if (name === 'WritableStream') return transferWritable(object as Writable);
  const { readable, writable } = object as Transform;
  return Object.defineProperties(new (engine.use('streams', 'TransformStream'))(), {
    readable: { value: transferReadable(readable) },
    writable: { value: transferWritable(writable) },
  });
}

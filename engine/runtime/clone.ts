// structuredClone.
// Globals: structuredClone
const DOMException = engine.use('base', 'DOMException');

export function structuredClone<T>(value: T, options?: { transfer?: Iterable<unknown> }): T {
  const buffers = [...(options?.transfer ?? [])];
  if (!buffers.every((buffer) => buffer instanceof ArrayBuffer)) {
    throw new DOMException('Only an ArrayBuffer can be transferred.', 'DataCloneError');
  }
  try {
    const copy = engine.clone(value);
    for (const buffer of buffers) buffer.transfer(0);
    return copy;
  } catch (error) {
    if (!(error instanceof Error) || error.name !== 'DataCloneError') throw error;
    throw new DOMException(error.message, error.name);
  }
}

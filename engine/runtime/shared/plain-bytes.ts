/** A view of the same bytes, whose methods and getters are this context's. */
export function ownView(bytes: Uint8Array): Uint8Array {
  const read = (name: string): unknown => Reflect.get(Uint8Array.prototype, name, bytes);
  const length = read('length') as number;
  return new Uint8Array(read('buffer') as ArrayBuffer, read('byteOffset') as number, length);
}

/** Holds the state of zlib or Brotli, until it is closed or collected. */
type CodecHandle = object;

/** Those that take a handle throw a RangeError if the state outgrows the tenant, and that closes it. */
interface Natives {
  /** Undefined if the library refuses the parameters. See compression/codec.ts. */
  openCodec(mode: number, parameters: Int32Array, dictionary?: Uint8Array): CodecHandle | undefined;
  /** See engine/compression/codec.h. */
  runCodec(
    codec: CodecHandle,
    flush: number,
    input: Uint8Array,
    output: Uint8Array,
  ): [read: number, written: number, status: number, text: string];
  setCodecLevel(codec: CodecHandle, level: number, strategy: number): boolean;
  closeCodec(codec: CodecHandle): void;
  crc32(bytes: ArrayBufferView, crc: number): number;
}

interface Parts {
  'node-zlib': typeof import('../node-zlib');
}

// Globals: ByteLengthQueuingStrategy, CountQueuingStrategy, ReadableByteStreamController
// Globals: ReadableStream, ReadableStreamBYOBReader, ReadableStreamBYOBRequest
// Globals: ReadableStreamDefaultController, ReadableStreamDefaultReader, TransformStream
// Globals: TransformStreamDefaultController, WritableStream, WritableStreamDefaultController
// Globals: WritableStreamDefaultWriter
export * from 'web-streams-polyfill';

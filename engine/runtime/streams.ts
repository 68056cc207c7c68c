// The Streams standard, from web-streams-polyfill.
// Globals: ByteLengthQueuingStrategy, CountQueuingStrategy, ReadableByteStreamController
// Globals: ReadableStream, ReadableStreamBYOBReader, ReadableStreamBYOBRequest
// Globals: ReadableStreamDefaultController, ReadableStreamDefaultReader, TransformStream
// Globals: TransformStreamDefaultController, WritableStream, WritableStreamDefaultController
// Globals: WritableStreamDefaultWriter
import './streams/corrections';

export * from 'web-streams-polyfill';
export { errorStream, watchStream } from './streams/watch';

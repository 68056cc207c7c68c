// A worker thread or a child process that sends each message back.
import { parentPort } from 'node:worker_threads';

if (parentPort) parentPort.on('message', (value) => parentPort?.postMessage(value));
else process.on('message', (value) => process.send?.(value));

// The tenant's `console`, with Node's class for making others.
// Node globals: console
import { lazily, lib } from './node/lib';

export const console = lazily(
  { Console: () => lib('internal/console/constructor').Console },
  engine.use('console', 'console'),
);

// Runs, in the base image for `nodeCompat`, what most scripts will, so that its tenants share the compiled
// code. Nothing here may read a clock, draw a random number, or leave anything that a script could see.

interface Bytes {
  toString(encoding?: string): string;
}

export function warmUp(): void {
  engine.use('inspect', 'inspect')({ text: 'a', list: [1, { more: null }], flag: true });
  for (const id of ['events', 'path', 'stream', 'timers', 'util'])
    engine.use('node', 'builtin')(id);
  const { Buffer } = engine.use('node', 'builtin')('buffer') as {
    Buffer: { from(text: string, encoding?: string): Bytes };
  };
  Buffer.from(Buffer.from('a').toString('base64'), 'base64').toString();
}

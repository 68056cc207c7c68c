// Which way imports may go. `npm run lint` checks them, those of types too.

/** @type {import('dependency-cruiser').IConfiguration} */
export default {
  forbidden: [
    {
      name: 'no-cycle',
      severity: 'error',
      // The package's default export is the package itself.
      from: { pathNot: '^node-addon/src/index\\.ts$' },
      to: { circular: true },
    },
    {
      name: 'host-imports-engine',
      severity: 'error',
      from: { path: '^node-addon/' },
      to: { path: '^engine/' },
    },
    {
      name: 'engine-imports-host',
      severity: 'error',
      from: { path: '^engine/' },
      to: { path: '^node-addon/' },
    },
    {
      // So no cycle can pass through the host's `../protocol/`, which only tsc can resolve.
      name: 'protocol-imports-outside',
      severity: 'error',
      from: { path: '^protocol/' },
      to: { pathNot: '^protocol/' },
    },
  ],
  options: { tsPreCompilationDeps: true, doNotFollow: { path: 'node_modules' } },
};

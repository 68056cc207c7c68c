// The releases of Debian on which the set-up installs its own tools.
import { existsSync, readFileSync } from 'node:fs';

export const RELEASES = [
  { name: 'bookworm', gcc: 12 },
  { name: 'trixie', gcc: 14 },
];

const system = existsSync('/etc/os-release') ? readFileSync('/etc/os-release', 'utf8') : '';

/** This machine's release, or undefined on any other system. */
export const DEBIAN = RELEASES.find(
  ({ name }) => /^ID=debian$/m.test(system) && system.includes(`VERSION_CODENAME=${name}\n`),
);

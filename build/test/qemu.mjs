// Runs a shell script in an emulated machine whose CPU has protection keys.
import { chmodSync, cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unpacked } from '../lib/apt.mjs';
import { ROOT } from '../lib/deps.mjs';
import { OUT } from '../lib/project.mjs';
import { capture, run } from '../lib/shell.mjs';
import { runWatched } from './watch.mjs';

const STATUS = 'donky-exit-status:';

// With ERMS, Linux and glibc copy and clear memory by `rep movsb` and `rep stosb`, which QEMU
// emulates a byte at a time.
const CPU = 'max,la57=off,erms=off';
// The kernel's hardening and self-tests, on which no test depends.
const QUICKLY = 'mitigations=off init_on_alloc=0 cryptomgr.notests';

// What the tests read, as paths in the checkout.
const FILES = [
  'package.json',
  'build/test/report.mjs',
  'build/test/run-file.mjs',
  'dist',
  'docs/security.md',
  'examples',
  'exploit-sim',
  'node-addon/test',
  'out/mutants',
  'node_modules/marked',
];

/** The programs, images and libraries in out/. The engine is in dist/ already. */
function binaries() {
  return readdirSync(OUT)
    .filter((name) => /^donky-[\w-]+$|\.(node|so)$/.test(name) && name !== 'donky-engine')
    .map((name) => `out/${name}`);
}

/** @param {'kernel' | 'old_kernel'} name */
export async function kernelImage(name) {
  const given = process.env[`DONKY_TEST_${name.toUpperCase()}`];
  if (given) return given;
  const boot = join(await unpacked(name), 'boot');
  return join(boot, readdirSync(boot).find((file) => file.startsWith('vmlinuz')) ?? '');
}

/**
 * Returns an initramfs with BusyBox, this Node, `node24` and the tests.
 * @param {string} node24
 * @param {Record<string, string>} scripts by name
 */
export function makeInitramfs(node24, scripts) {
  const root = join(OUT, 'initramfs');
  rmSync(root, { recursive: true, force: true });
  /** @type {(from: string, to: string) => void} */
  const copy = (from, to) => {
    cpSync(from, join(root, to), { recursive: true, dereference: true });
  };
  const busybox = capture('sh', ['-c', 'command -v busybox']).trim();
  copy(busybox, 'bin/busybox');
  copy(process.execPath, 'bin/node');
  copy(node24, 'bin/node24');
  // ldd fails for a static BusyBox, which needs nothing.
  const linked = capture('sh', [
    '-c',
    'ldd "$@" || true',
    'sh',
    busybox,
    process.execPath,
    node24,
    ...['donky-core-test', 'donky-vault'].map((name) => join(OUT, name)),
  ]);
  for (const [library] of linked.matchAll(/\/\S+(?= \(0x)/g)) {
    if (!library.startsWith(OUT)) copy(library, library);
  }
  for (const path of [...FILES, ...binaries()]) copy(join(ROOT, path), join('donky', path));
  for (const folder of ['dev', 'proc', 'scripts', 'sys', 'tmp']) mkdirSync(join(root, folder));
  for (const [name, text] of Object.entries(scripts))
    writeFileSync(join(root, 'scripts', name), text);
  writeFileSync(
    join(root, 'init'),
    `#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
export PATH=/bin DONKY_TEST_EMULATED=1
cd /donky
{ sh /scripts/$1; echo "${STATUS}$?"; } 2>&1 | cat
poweroff -f
`,
  );
  chmodSync(join(root, 'init'), 0o755);
  run(
    'sh',
    ['-c', 'find . | cpio --quiet --create --format=newc --owner=0:0 > ../initramfs.cpio'],
    { cwd: root },
  );
  rmSync(root, { recursive: true });
  return join(OUT, 'initramfs.cpio');
}

/**
 * As runWatched(), for the named script. Its status is null if the machine never says.
 * @param {string} kernel
 * @param {string} initramfs
 * @param {string} script
 * @param {number} limitMs
 */
export async function runEmulated(kernel, initramfs, script, limitMs) {
  const args = [
    // With two CPUs, QEMU 7.2 sometimes runs stale code while the kernel patches itself, which panics.
    ...['-accel', 'tcg', '-cpu', CPU, '-smp', '1', '-m', '2G'],
    ...['-nodefaults', '-display', 'none', '-serial', 'stdio', '-no-reboot'],
    ...['-kernel', kernel, '-initrd', initramfs],
    ...['-append', `console=ttyS0 loglevel=1 panic=-1 ${QUICKLY} -- ${script}`],
  ];
  const { report } = await runWatched(['qemu-system-x86_64', ...args], limitMs);
  const said = report.lines.find((line) => line.startsWith(STATUS));
  report.lines = report.lines.filter((line) => line !== said);
  return { report, status: said ? Number(said.slice(STATUS.length)) : null };
}

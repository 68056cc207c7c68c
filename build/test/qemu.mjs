// Runs a shell script in an emulated machine whose CPU has protection keys.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { unpacked } from '../lib/apt.mjs';
import { ROOT } from '../lib/deps.mjs';
import { OUT } from '../lib/project.mjs';
import { capture, run } from '../lib/shell.mjs';

const STATUS = 'donky-exit-status:';
const TIME_LIMIT_MS = 55 * 60_000;

// What the tests read, as paths in the checkout.
const FILES = [
  'package.json',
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
 * Returns whether the named script succeeded. A machine that never says is a failure.
 * @param {string} kernel
 * @param {string} initramfs
 * @param {string} script
 * @param {(line: string) => void} onLine
 */
export async function runEmulated(kernel, initramfs, script, onLine) {
  const args = [
    // With two CPUs, QEMU 7.2 sometimes runs stale code while the kernel patches itself, which panics.
    ...['-accel', 'tcg', '-cpu', 'max,la57=off', '-smp', '1', '-m', '2G'],
    ...['-nodefaults', '-display', 'none', '-serial', 'stdio', '-no-reboot'],
    ...['-kernel', kernel, '-initrd', initramfs],
    ...['-append', `console=ttyS0 loglevel=1 panic=-1 mitigations=off -- ${script}`],
  ];
  const machine = spawn('qemu-system-x86_64', args, {
    stdio: ['ignore', 'pipe', 'inherit'],
    timeout: TIME_LIMIT_MS,
  });
  let passed = false;
  createInterface(machine.stdout).on('line', (line) => {
    if (line.startsWith(STATUS)) passed = line === `${STATUS}0`;
    else onLine(line);
  });
  await once(machine, 'close');
  return passed;
}

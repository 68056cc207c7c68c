// Which tests run where, and on which backends. docs/testing.md describes the stages.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../lib/deps.mjs';

/**
 * Shell commands that run one after another.
 * @typedef {object} Job
 * @property {string} title
 * @property {string[]} backends
 * @property {string[]} commands
 * @property {'kernel' | 'old_kernel'} [kernel] what QEMU boots to run them. Without it they run here.
 * @property {boolean} [alone] whether it waits for the other jobs, and then has every core
 */

const PROGRAMS = ['core', 'filter', 'dcall'].map((name) => `out/donky-${name}-test`);
const SANITIZED = ['out/tsan/donky-thread-test', 'out/sanitized/donky-unit-test'];
const FUZZER = 'donky-core/sanitized/fuzzer.test.mjs';
const MATRIX = 'exploit-sim/matrix.test.mjs';
const OLD_KERNEL = 'node-addon/test/old-kernel.test.mjs';
const SCALE = 'node-addon/test/scale.test.mjs';
const ONLY_KEYS = 'node-addon/test/spare-arenas.test.mjs';
const LOAD = 'node-addon/test/serve-load.test.mjs';

// The emulated machine has no network, and none of the build's tools.
const NOT_EMULATED =
  /^(build|js-bench|wpt)\/|\/(cli|codec|doctor|fetch[\w-]*|host-objects|import-scope|inspector[\w-]*|isolated-vm-peers|libraries|modules|natives|package|repl-cli|repl-debugger|load-failure|sdk|sealed|soak|serve[\w-]*|spaces[\w-]*|tenants|values|web)\.test/;
// Nor has it npm's packages, other versions of Node, or the bundles that the tests of sealing read.
const NEEDS_MORE_FILES = /\bfrom '(?!node:|\.|marked')[\w@/-]+';$|sealed\/support|_TEST_NODES/m;
// What `keys` does in a way of its own. A soak emulates all the rest too.
const DEPENDS_ON_KEYS =
  /^exploit-sim\/(?!selection)|\/(key-groups|scale|spare-arenas|threads|wasm-code)\.test/;
// A space protects its code with a key, where the CPU has keys.
const DEPENDS_ON_CODE_KEY = /^exploit-sim\/code\.test/;
// These pass the turn between a host and a space many thousands of times. While another job has one
// of their two cores, each pass can wait for a time slice. On one core it takes microseconds.
const CHATTY = /\/(cases|deadline|isolated-vm|scale|serve-load|soak)\.test/;
const STAY_ON_THIS_CORE = `taskset -pc "$(cut -d' ' -f39 /proc/$$/stat)" $$ >/dev/null`;
// These start first, so that no core is idle at the end.
const SLOW = /\/(cases|matrix|package)\.test/;

/**
 * @param {string} file
 * @param {string} node the program, and any flags
 */
export function nodeTest(file, node = 'node') {
  return `${node} --test-reporter=spec build/test/run-file.mjs ${file}`;
}

/**
 * @param {string} program
 * @param {string} filter
 */
function googleTest(program, filter = '*') {
  return `${program} --gtest_color=no --gtest_filter='${filter}'`;
}

/**
 * Node 24's own V8 uses protection keys too.
 * @param {string} node24
 */
function onNode24(node24) {
  const node = `${node24} --test-name-pattern='neighbour|signal|WebAssembly|profiles'`;
  return ['exploit-sim/containment.test.mjs', 'node-addon/test/host.test.mjs'].map((file) =>
    nodeTest(file, node),
  );
}

/** @param {string} file */
function canBeEmulated(file) {
  const path = join(ROOT, file);
  const source = existsSync(path) ? readFileSync(path, 'utf8') : '';
  return !NOT_EMULATED.test(file) && !NEEDS_MORE_FILES.test(source);
}

/**
 * @param {string[]} files
 * @param {boolean} soak
 * @returns {Job[]}
 */
function emulatedKeys(files, soak) {
  const kernel = 'kernel';
  const wanted = files.filter(
    (file) => canBeEmulated(file) && (soak || DEPENDS_ON_KEYS.test(file)),
  );
  return [
    { title: MATRIX, kernel, backends: ['keys'], commands: [nodeTest(MATRIX)] },
    {
      title: 'the other Node tests',
      kernel,
      backends: ['keys'],
      commands: wanted.filter((file) => file !== MATRIX).map((file) => nodeTest(file)),
    },
    {
      title: "the C library's tests, and some on Node 24",
      kernel,
      backends: ['keys'],
      commands: [
        ...PROGRAMS.map((program) => googleTest(program, soak ? '*' : '*/keys:Registers.*')),
        ...onNode24('node24'),
      ],
    },
    {
      title: "the key for a space's code",
      kernel,
      backends: ['spaces'],
      commands: [
        googleTest('out/donky-core-test', '*CodeKey*'),
        ...files.filter((file) => DEPENDS_ON_CODE_KEY.test(file)).map((file) => nodeTest(file)),
      ],
    },
  ];
}

/**
 * Returns the jobs of each stage, the slowest first.
 * @param {object} machine
 * @param {string[]} machine.files every file of Node tests
 * @param {boolean} machine.hasKeys
 * @param {string} machine.node24 the program's path
 * @param {boolean} machine.soak
 * @returns {Record<string, Job[]>}
 */
export function stagesFor({ files, hasKeys, node24, soak }) {
  const inProcess = hasKeys ? ['keys', 'pages'] : ['pages'];
  const backends = [...inProcess, 'spaces'];
  const general = files.filter((file) => ![FUZZER, OLD_KERNEL, LOAD].includes(file));
  const native = general
    .filter((file) => file !== SCALE && (hasKeys || file !== ONLY_KEYS))
    .sort((a, b) => Number(SLOW.test(b)) - Number(SLOW.test(a)));
  /** @type {(file: string, backends: string[]) => Job} */
  const ofFile = (file, backends) => {
    const chatty = CHATTY.test(file) && backends.includes('spaces');
    const commands = [...(chatty && !soak ? [STAY_ON_THIS_CORE] : []), nodeTest(file)];
    return { title: file, backends, commands, alone: chatty && soak };
  };
  /** @type {(program: string, backends: string[]) => Job} */
  const ofProgram = (title, backends) => ({ title, backends, commands: [googleTest(title)] });

  return {
    keys: emulatedKeys(general, soak),
    monitor: [...PROGRAMS.map((name) => ofProgram(name, backends)), ofFile(SCALE, inProcess)],
    'old-kernel': [{ ...ofFile(OLD_KERNEL, ['pages', 'spaces']), kernel: 'old_kernel' }],
    native: [
      ...native.map((file) => ofFile(file, backends)),
      { title: 'containment on Node 24', backends, commands: onNode24(node24) },
    ],
    sanitized: [...SANITIZED.map((name) => ofProgram(name, ['spaces'])), ofFile(FUZZER, [])],
    'many-spaces': [SCALE, LOAD].map((file) => ofFile(file, ['spaces'])),
  };
}

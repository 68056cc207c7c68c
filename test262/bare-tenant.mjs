// As much of a Tenant as compare.mjs and js-bench/ need, on an engine with no domain. See bare-guest.cc.
import { execFileSync, spawn } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { callBuffer } from '../dist/channel/binding.js';
import { Channel } from '../dist/channel/channel.js';
import { configOf } from '../dist/channel/config.js';
import { Wire } from '../dist/channel/wire.js';
import { ChannelEvent, PRELOAD, Slot } from '../dist/protocol/schema.js';
import { Host } from '../dist/tenant/host.js';
import { evalRequest, importRequest } from '../dist/tenant/requests.js';

const RISCV = process.arch === 'riscv64';
const OUT = RISCV ? '../out/riscv' : '../out';
const ENGINE = fileURLToPath(new URL(`${OUT}/donky-bare-engine`, import.meta.url));
const END = 0;
const FRAME_SIZE = 48;
/** Each field of protocol::Frame that is a whole number: its slot, its offset and its size. */
const FIELDS = /** @type {const} */ ([
  [Slot.kind, 0, 2],
  [Slot.flags, 2, 2],
  [Slot.depth, 4, 4],
  [Slot.size, 8, 4],
  [Slot.total, 12, 4],
  [Slot.call, 16, 6],
  [Slot.argument, 24, 6],
  [Slot.promise, 32, 6],
]);
const DELAY_OFFSET = 40;
const SPENT = /** @type {const} */ (['ms', 'instructions', 'cycles']);
const UNTIMED = { timeoutMs: Infinity };
const UNPROTECTED = /** @type {const} */ ({
  isolation: RISCV ? 'riscv' : 'spaces',
  protectCode: false,
  memoryLimit: 2 ** 30,
  path: ENGINE,
  graceMs: Infinity,
  cpuBudgetMs: Infinity,
});
const CRASH = { status: 3, access: 0, address: 0n, message: 'crashed' };

/** @type {<T>(value: T) => T} */
const same = (value) => value;

/** What a Channel's synchronous calls use of an Engine, and of the addon. */
class BareEngine {
  alive = true;
  overBudget = false;
  cpuLimitMs = Infinity;
  cpuMs = 0;
  spent = { ms: 0, instructions: 0, cycles: 0 };
  options = UNPROTECTED;
  /** A dcall in the background, whose return next() waits for. */
  #started = false;
  #input;
  #output;

  /**
   * @param {number} argument as a domain's
   * @param {boolean} warm see bare-guest.cc
   */
  constructor(argument, warm) {
    // Node's own pipes cannot be read synchronously.
    const folder = mkdtempSync(join(tmpdir(), 'donky-'));
    const [input, output] = [join(folder, 'in'), join(folder, 'out')];
    execFileSync('mkfifo', [input, output]);
    spawn('sh', ['-c', 'exec "$0" <"$1" >"$2"', ENGINE, input, output], {
      stdio: 'ignore',
      env: { ARGUMENT: String(argument), ...(warm && { WARM: '1' }) },
    }).unref();
    this.#input = openSync(input, 'w');
    this.#output = openSync(output, 'r');
    rmSync(folder, { recursive: true });
  }

  run() {
    this.#write();
    return this.#receive();
  }

  runInWorker() {
    return this.run();
  }

  start() {
    this.#write();
    this.#started = true;
  }

  next() {
    if (!this.#started) return ChannelEvent.none;
    this.#started = false;
    return this.#receive() ?? ChannelEvent.directFrame;
  }

  // There are no deadlines.
  open() {}
  close() {}
  askToYield() {}
  // Nor are there rings.
  closeRings() {}

  /** Ends this fork. The next is ready at once. */
  end() {
    this.next();
    if (!this.alive) return;
    writeFileSync(this.#input, Buffer.alloc(FRAME_SIZE, END));
    this.#receive();
  }

  dispose() {
    closeSync(this.#output);
    closeSync(this.#input);
  }

  #write() {
    const { slots, piece } = callBuffer();
    const frame = Buffer.alloc(FRAME_SIZE);
    for (const [slot, offset, size] of FIELDS) frame.writeUIntLE(slots[slot] ?? 0, offset, size);
    frame.writeDoubleLE(slots[Slot.delayMs] ?? 0, DELAY_OFFSET);
    writeFileSync(this.#input, Buffer.concat([frame, piece.subarray(0, slots[Slot.size])]));
  }

  #receive() {
    const { slots, piece } = callBuffer();
    const frame = this.#read(FRAME_SIZE);
    for (const [slot, offset, size] of FIELDS) slots[slot] = frame.readUIntLE(offset, size);
    slots[Slot.delayMs] = frame.readDoubleLE(DELAY_OFFSET);
    piece.set(this.#read(slots[Slot.size] ?? 0));
    const spent = this.#read(8 * SPENT.length);
    this.alive = slots[Slot.kind] !== END;
    if (!this.alive) return CRASH;
    for (const [i, name] of SPENT.entries()) this.spent[name] += spent.readDoubleLE(8 * i);
    return undefined;
  }

  /** @param {number} size */
  #read(size) {
    const bytes = Buffer.alloc(size);
    for (let at = 0; at < size;) {
      const count = readSync(this.#output, bytes, at, size - at, null);
      if (count === 0) throw new Error(`${ENGINE} has ended`);
      at += count;
    }
    return bytes;
  }
}

export class BareTenant {
  disposed = false;
  #engine;
  #host;
  #channel;

  /**
   * @param {import('../dist/index.js').TenantOptions} options
   * @param {{ warm?: boolean, preload?: boolean }} [start] `preload` loads the runtime's parts first,
   * as for a base image
   */
  constructor(options, { warm = false, preload = false } = {}) {
    const { backgroundThreads, console, onUnhandledRejection, modules } = options;
    const { argument } = configOf({ ...UNPROTECTED, backgroundThreads });
    this.#engine = new BareEngine(preload ? argument : argument & ~PRELOAD, warm);
    this.#host = new Host(
      { console, onUnhandledRejection, modules, prepare: undefined, fetch: undefined },
      UNPROTECTED.memoryLimit,
    );
    this.#channel = this.#connect();
  }

  /**
   * What the engine has spent on calls, by its own reading, and so without the pipes. Only RISC-V
   * counts instructions and cycles.
   */
  get spent() {
    return { ...this.#engine.spent };
  }

  /**
   * @param {string} source
   * @param {import('../dist/index.js').EvalOptions} [options]
   */
  evalSync(source, options) {
    return this.#channel.callSync(
      evalRequest(source, options, same),
      { ...UNTIMED, untilIdle: options?.untilIdle },
      options?.discardResult,
    );
  }

  /** @param {string} specifier */
  importSync(specifier) {
    this.#channel.callSync(importRequest(specifier), UNTIMED);
  }

  reset() {
    this.#channel.dispose();
    this.#engine.end();
    this.#channel = this.#connect();
  }

  dispose() {
    this.#channel.dispose();
    this.#engine.dispose();
  }

  #connect() {
    this.#engine.alive = true;
    const engine = /** @type {never} */ (this.#engine);
    return new Channel(engine, this.#host, new Wire(engine, this.#host.account, engine));
  }
}

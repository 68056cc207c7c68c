// As much of a Tenant as compare.mjs needs, on an engine with no domain. See bare-guest.cc.
import { execFileSync, spawn } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { planOf } from '../dist/channel/plan.js';
import { Scheduler } from '../dist/channel/scheduler.js';
import { Host } from '../dist/tenant/host.js';
import { ModuleServer } from '../dist/modules/server.js';
import { openEval, openImport } from '../dist/tenant/requests.js';

const ENGINE = fileURLToPath(new URL('../out/donky-bare-engine', import.meta.url));
const [END, RETURN] = [0, 100];
const TERMS = { timeoutMs: Infinity };
const UNPROTECTED = /** @type {const} */ ({
  isolation: 'keys',
  protectCode: false,
  memoryLimit: 2 ** 30,
});
const CRASH = { status: 3, access: 0, address: 0n, message: 'crashed' };

/** @type {<T>(value: T) => T} */
const same = (value) => value;

/** What a Scheduler's synchronous calls use of an Engine. */
class BareEngine {
  alive = true;
  overBudget = false;
  delayUs = 0;
  /** @type {import('../dist/addon/binding.js').Serve} */
  #serve = () => Buffer.alloc(0);
  #input;
  #output;

  /** @param {number} argument as a domain's */
  constructor(argument) {
    // Node's own pipes cannot be read synchronously.
    const folder = mkdtempSync(join(tmpdir(), 'donky-'));
    const [input, output] = [join(folder, 'in'), join(folder, 'out')];
    execFileSync('mkfifo', [input, output]);
    spawn('sh', ['-c', 'exec "$0" <"$1" >"$2"', ENGINE, input, output], {
      stdio: 'ignore',
      env: { ARGUMENT: String(argument) },
    }).unref();
    this.#input = openSync(input, 'w');
    this.#output = openSync(output, 'r');
    rmSync(folder, { recursive: true });
  }

  /** @param {import('../dist/addon/binding.js').Serve} serve */
  connect(serve) {
    this.#serve = serve;
  }

  /** @param {import('../dist/channel/call.js').Turn} turn */
  send({ request, call, argument, message }) {
    this.#write(request, message, call.id, argument);
    for (;;) {
      const header = this.#read(56);
      const [entry = 0, size = 0, a = 0, b = 0, c = 0] = [0, 8, 16, 24, 32].map((at) =>
        Number(header.readBigUInt64LE(at)),
      );
      const bytes = this.#read(size);
      this.delayUs = a;
      if (entry === RETURN) return bytes;
      this.alive = entry !== END;
      if (!this.alive) return CRASH;
      this.#write(RETURN, this.#serve(entry, bytes, a, b, c));
    }
  }

  /** Ends this fork. The next is ready at once. */
  end() {
    if (!this.alive) return;
    this.#write(END, Buffer.alloc(0));
    this.#read(56);
    this.alive = false;
  }

  close() {
    closeSync(this.#output);
    closeSync(this.#input);
  }

  /**
   * @param {number} entry
   * @param {Uint8Array} message
   */
  #write(entry, message, call = 0, argument = 0) {
    const words = BigUint64Array.from([entry, message.length, call, argument, 0, 0, 0], BigInt);
    writeFileSync(this.#input, Buffer.concat([new Uint8Array(words.buffer), message]));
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
  #scheduler;

  /** @param {import('../dist/index.js').TenantOptions} options */
  constructor(options) {
    // It has the threads that a tenant with a code key would, and protects no code.
    const { argument } = planOf({ ...options, ...UNPROTECTED });
    this.#engine = new BareEngine(argument);
    this.#host = new Host(options, new ModuleServer(options.modules, same), 0);
    this.#scheduler = this.#schedule();
  }

  /**
   * @param {string} source
   * @param {import('../dist/index.js').EvalOptions} [options]
   */
  evalSync(source, options) {
    return this.#scheduler.runSync(openEval(source, options, same), TERMS, options?.discardResult);
  }

  /** @param {string} specifier */
  importSync(specifier) {
    this.#scheduler.runSync(openImport(specifier), TERMS);
  }

  reset() {
    this.#scheduler.dispose();
    this.#engine.end();
    this.#scheduler = this.#schedule();
  }

  dispose() {
    this.#scheduler.dispose();
    this.#engine.close();
  }

  #schedule() {
    this.#engine.alive = true;
    return new Scheduler(/** @type {never} */ (this.#engine), this.#host, 0);
  }
}

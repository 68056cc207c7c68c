// Runs a payload on the model or on the RTL, and follows its console.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { directedImage } from '../test/directed/run.mjs';

import { coreModel } from './models.mjs';
import { RAM_MIB } from './payload.mjs';
import { qemuCommand } from './qemu.mjs';

const TRAINING_CYCLES = '1000000';
const MODEL_LIMIT_MS = 3600e3;
const DEAD = /Kernel panic|sbi_trap_error/;

/** An instruction takes 32 ns of the model's clock, which is about what it takes on the board. */
export const MODEL_NS_PER_INSTRUCTION = 32;

/** The model or the RTL, while it runs. */
export class Machine {
  #child;
  #closed;
  #lines;

  /**
   * @param {[string, ...string[]]} command
   * @param {number} [timeout]
   */
  constructor([program, ...args], timeout) {
    const child = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'], timeout });
    this.#child = child;
    this.#closed = once(child, 'close');
    // A machine that has ended shows that by its output.
    child.stdin.on('error', () => {});
    this.input = child.stdin;
    const lines = createInterface({ input: child.stdout, crlfDelay: Infinity });
    this.#lines = lines[Symbol.asyncIterator]();
  }

  /**
   * Returns the console's lines, up to and with the first that matches. Throws if none does.
   * @param {RegExp} last
   * @param {(line: string) => void} [onLine]
   */
  async until(last, onLine) {
    const lines = [];
    for (let next; !(next = await this.#lines.next()).done;) {
      const line = next.value;
      if (line === '') continue;
      lines.push(line);
      onLine?.(line);
      if (last.test(line)) return lines;
      if (DEAD.test(line)) break;
    }
    throw new Error(`the machine stopped before it said ${last}:\n${lines.slice(-40).join('\n')}`);
  }

  async end() {
    this.#child.kill('SIGKILL');
    await this.#closed;
  }
}

/**
 * @template T
 * @param {Machine} machine
 * @param {(machine: Machine) => Promise<T>} use
 */
const using = (machine, use) => use(machine).finally(() => machine.end());

/**
 * @template T
 * @param {string} payload
 * @param {(machine: Machine) => Promise<T>} use
 * @param {string[]} [args] further arguments of QEMU
 */
export async function onModel(payload, use, args = []) {
  const clock = `shift=${Math.log2(MODEL_NS_PER_INSTRUCTION)},sleep=off`;
  const machine = ['-machine', 'donky-sim', '-m', String(RAM_MIB), '-bios', payload];
  const rest = [...machine, '-icount', clock, '-serial', 'stdio', ...args];
  return using(new Machine([...(await qemuCommand('donky')), ...rest], MODEL_LIMIT_MS), use);
}

/**
 * @template T
 * @param {string} image a payload, or all of RAM
 * @param {{ cycles: number, input?: string }} options the limit, and all that the console receives
 * @param {(machine: Machine) => Promise<T>} use
 */
export async function onRtl(image, { cycles, input = '' }, use) {
  // Optimizing it by a profile takes a minute or two, and saves a fifth of every run.
  const training = async () => [await directedImage(), TRAINING_CYCLES];
  const simulator = await coreModel('donky', undefined, training);
  const machine = new Machine(['setpriv', '--pdeathsig=KILL', simulator, image, String(cycles)]);
  machine.input.end(input);
  return using(machine, use);
}

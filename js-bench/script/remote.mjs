// A contestant in a process of its own. A script may hang or crash it, and the others go on.
import { fork } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { family } from '../processes.mjs';

/** @typedef {import('./contestant.mjs').Steps} Steps */

const PROGRAM = fileURLToPath(new URL('contestant.mjs', import.meta.url));

export class Remote {
  #child;
  /** @type {(reply: { value?: unknown, failure?: string }) => void} */
  #receive = () => {};
  /** @type {string | undefined} */
  #ended;

  /**
   * @param {import('../harness.mjs').Setting} setting
   * @param {string} name
   */
  constructor(setting, name) {
    const args = [JSON.stringify(setting), name];
    this.#child = fork(PROGRAM, args, { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
    const end = (/** @type {unknown} */ cause) =>
      this.#receive({ failure: (this.#ended ??= `its process ended (${cause})`) });
    this.#child.on('message', (reply) => this.#receive(/** @type {object} */ (reply)));
    this.#child.on('exit', (status, signal) => end(signal ?? status));
    this.#child.on('error', (error) => end(error.message));
  }

  /**
   * @template {keyof Steps} Step
   * @param {Step} step
   * @param {string} argument
   * @param {{ seconds: number, failure: string }} limit
   * @returns {Promise<Awaited<ReturnType<Steps[Step]>>>}
   */
  ask(step, argument, limit) {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.#receive(limit), 1000 * limit.seconds);
      this.#receive = ({ value, failure }) => {
        clearTimeout(timer);
        if (failure === undefined) resolve(/** @type {never} */ (value));
        else reject(new Error(failure));
      };
      if (this.#ended) this.#receive({ failure: this.#ended });
      else this.#child.send([step, argument]);
    });
  }

  /** Its descendants too: the engine with no domain would go on running. */
  kill() {
    if (this.#ended || this.#child.pid === undefined) return;
    this.#ended = 'it was stopped';
    for (const pid of family(this.#child.pid)) {
      try {
        process.kill(Number(pid), 'SIGKILL');
      } catch (error) {
        if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'ESRCH') throw error;
      }
    }
  }
}

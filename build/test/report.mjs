// Reads what Node's test runner and GoogleTest print.

/** What run-file.mjs prints before a test's name. */
export const BEGINS = 'donky-test-begins: ';
const GOOGLETEST_BEGINS = '[ RUN      ] ';

export class Report {
  /**
   * What is worth showing of the output.
   * @type {string[]}
   */
  lines = [];
  passed = 0;
  failed = 0;
  /**
   * What the runners said of each failure, without the stacks.
   * @type {string[]}
   */
  failures = [];
  /**
   * The lines of the GoogleTest test that is running.
   * @type {string[] | undefined}
   */
  #running;
  // Node's runner ends with a list of its failures.
  #listing = false;
  #latest = 'its start-up';

  /**
   * Returns whether the line says that a test begins.
   * @param {string} line
   */
  read(line) {
    const prefix = [BEGINS, GOOGLETEST_BEGINS].find((each) => line.startsWith(each));
    if (prefix) this.#latest = line.slice(prefix.length);
    else if (!/^(\[------|$)/.test(line)) this.lines.push(line);
    if (prefix === BEGINS) this.#listing = false;
    else this.#count(line);
    return prefix !== undefined;
  }

  /**
   * Fails the test that began last.
   * @param {number} limitMs
   */
  hang(limitMs) {
    this.failed++;
    this.failures.push(`Killed after ${Math.round(limitMs / 1000)} s in ${this.#latest}`);
  }

  /** For a program that has failed: its last words, if no test accounts for the failure. */
  unexplained() {
    return this.failures.length > 0
      ? []
      : [`It ended in ${this.#latest}`, ...this.lines.slice(-20)];
  }

  /** @param {string} line */
  #count(line) {
    this.passed += Number(/^(?:ℹ pass|\[ {2}PASSED {2}\]) (\d+)/.exec(line)?.[1] ?? 0);
    this.failed += Number(/^(?:ℹ fail|ℹ cancelled|\[ {2}FAILED {2}\]) (\d+)/.exec(line)?.[1] ?? 0);

    if (/^[▶✔[]/.test(line)) this.#listing = false;
    if (this.#listing && !/^\s*(at .*[^{])?$/.test(line)) this.failures.push(line);
    if (line === '✖ failing tests:') this.#listing = true;

    if (line.startsWith(GOOGLETEST_BEGINS)) {
      this.end();
      this.#running = [];
    }
    this.#running?.push(line);
    if (line.startsWith('[  FAILED')) this.end();
    if (/^\[ +(OK|SKIPPED) \]/.test(line)) this.#running = undefined;
  }

  /** A test that began and has not passed has failed, or has ended its program. */
  end() {
    this.failures.push(...(this.#running?.slice(0, 40) ?? []));
    this.#running = undefined;
  }
}

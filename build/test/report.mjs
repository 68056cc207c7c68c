// Reads what Node's test runner and GoogleTest print.

export class Report {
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

  /** @param {string} line */
  read(line) {
    this.passed += Number(/^(?:ℹ pass|\[ {2}PASSED {2}\]) (\d+)/.exec(line)?.[1] ?? 0);
    this.failed += Number(/^(?:ℹ fail|ℹ cancelled|\[ {2}FAILED {2}\]) (\d+)/.exec(line)?.[1] ?? 0);

    if (/^[▶✔[]/.test(line)) this.#listing = false;
    if (this.#listing && !/^\s*(at .*[^{])?$/.test(line)) this.failures.push(line);
    if (line === '✖ failing tests:') this.#listing = true;

    if (line.startsWith('[ RUN')) {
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

// What every stage of `npm run hw` is given, and reports to.

/**
 * @typedef {object} Stage
 * @property {boolean} short whether to keep to the set that CI runs
 * @property {(name: string, ok: boolean, detail?: string) => void} check
 * @property {(name: string, value: unknown) => void} figure
 */

export class Report {
  /** @type {{ stage: string, name: string, ok: boolean, detail?: string }[]} */
  checks = [];
  /** @type {Record<string, Record<string, unknown>>} */
  figures = {};

  /** @param {(line: string) => void} print */
  constructor(print) {
    this.print = print;
  }

  /**
   * A stage that throws, or that checks nothing, has failed.
   * @param {string} stage
   * @param {boolean} short
   * @param {(stage: Stage) => Promise<void>} work
   */
  async run(stage, short, work) {
    this.print(`\n${stage}`);
    /** @type {Stage['check']} */
    const check = (name, ok, detail) => {
      this.checks.push({ stage, name, ok, ...(!ok && detail ? { detail } : {}) });
      this.print(`  ${ok ? 'ok    ' : 'FAILED'} ${name}${!ok && detail ? `\n${detail}` : ''}`);
    };
    /** @type {Stage['figure']} */
    const figure = (name, value) => {
      (this.figures[stage] ??= {})[name] = value;
      this.print(`         ${name}: ${JSON.stringify(value)}`);
    };
    const before = this.checks.length;
    try {
      await work({ short, check, figure });
      if (this.checks.length === before) throw new Error('it checked nothing');
    } catch (error) {
      check('the stage runs to its end', false, /** @type {Error} */ (error).message);
    }
  }

  toJSON() {
    const failed = this.checks.filter(({ ok }) => !ok).length;
    const { checks, figures } = this;
    return { passed: checks.length - failed, failed, checks, figures };
  }
}

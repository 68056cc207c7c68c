// An agent's loop. Each step is code that a model would write, and what it gives goes back to the model.
import { setTimeout as sleep } from 'node:timers/promises';
import { DonkyError, Tenant, expose } from 'donky';

class Orders {
  #rows = [120, 80, 300, 45].map((total, id) => ({ id, total }));

  /** It gives a row only when the script asks for the next. */
  async *query() {
    let sent = 0;
    try {
      for (const row of this.#rows) {
        await sleep(5);
        sent++;
        yield row;
      }
    } finally {
      console.log(`[the query closed after ${sent} rows]`);
    }
  }
}

const steps = [
  // A tool that streams, top-level await, and TypeScript.
  `const totals: number[] = [];
  for await (const { total } of orders.query()) totals.push(total);
  totals`,
  // Leaving the loop cancels the tool.
  `let large;
  for await (large of orders.query()) if (large.total > 200) break;
  large`,
  // A mistake ends only its step.
  'while (totals.length > 0) totals.at(-1);',
  // A variable lasts, and can be declared again.
  'const large = totals.filter((total) => total >= 100); large',
  // The script streams its answer.
  '(async function* () { for (const total of large) yield `An order of ${total}.`; })()',
];

// A step may wait an hour for its tools, but it cannot spin.
const tenant = new Tenant({
  timeoutMs: 3_600_000,
  turnLimitMs: 1000,
  globals: { orders: expose(new Orders()) },
});
for (const code of steps) {
  try {
    const result = await tenant.eval(code, { repl: true });
    if (Symbol.asyncIterator in Object(result)) {
      for await (const text of /** @type {AsyncIterable<string>} */ (result)) console.log(text);
    } else {
      console.log(JSON.stringify(result));
    }
  } catch (error) {
    if (!(error instanceof DonkyError) || tenant.disposed) throw error;
    console.log(error.message);
  }
}
tenant.dispose();

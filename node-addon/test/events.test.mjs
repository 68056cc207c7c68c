// Events, signals, and the global object's own events. The web-platform-tests have the details.
/* global addEventListener, reportError -- a tenant has them */
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { assertSealed } from './sealed/support.mjs';
import { EMULATED, assertFails, onEachBackend, onOneBackend } from './support.mjs';

/** Plays a script of operations on signals, and returns all that can be seen of them. */
function play(steps) {
  const controllers = [0, 1, 2].map(() => new AbortController());
  const signals = controllers.map(({ signal }) => signal);
  const seen = [];
  const perform = ([operation, a, b, inner], id) => {
    const signal = signals[a % signals.length];
    if (operation === 'any') signals.push(AbortSignal.any([signal, signals[b % signals.length]]));
    if (operation === 'abort') controllers[a % 3].abort(id);
    if (operation === 'read') seen.push(`${signal.aborted} ${signal.reason}`);
    if (operation !== 'listen') return;
    signal.addEventListener('abort', () => {
      seen.push(`${id} heard ${signal.reason}`);
      perform(inner, `${id}+`);
    });
  };
  steps.forEach(perform);
  return [seen, signals.map(({ reason }) => reason)];
}

/** The DOM standard's algorithm, in which a source holds all of its dependants. */
class ModelSignal extends EventTarget {
  aborted = false;
  dependants = new Set();

  static any(signals) {
    const made = new ModelSignal();
    const first = signals.find(({ aborted }) => aborted);
    if (first) return Object.assign(made, { aborted: true, reason: first.reason });
    made.sources = signals.flatMap((each) => each.sources ?? [each]);
    for (const source of made.sources) source.dependants.add(made);
    return made;
  }

  listeners = [];
  addEventListener(_, listener) {
    this.listeners.push(listener);
  }
}

class ModelController {
  signal = new ModelSignal();

  abort(reason) {
    if (this.signal.aborted) return;
    const all = [this.signal, ...this.signal.dependants].filter(({ aborted }) => !aborted);
    for (const each of all) Object.assign(each, { aborted: true, reason });
    for (const each of all) for (const listener of [...each.listeners]) listener();
  }
}

onOneBackend(({ create }) => {
  it('aborts dependent signals in the order of the DOM standard', () => {
    const tenant = create();
    tenant.evalSync(String(play));
    const model = new Function('AbortController', 'AbortSignal', `return ${play}`)(
      ModelController,
      ModelSignal,
    );
    const operation = fc.constantFrom('any', 'any', 'listen', 'listen', 'listen', 'read', 'abort');
    const stepWith = (inner) => fc.tuple(operation, fc.nat(20), fc.nat(20), inner);
    const step = stepWith(stepWith(stepWith(fc.constant([]))));
    fc.assert(
      fc.property(fc.array(step, { minLength: 10, maxLength: 40 }), (steps) => {
        assert.deepEqual(tenant.callSync('play', [steps]), model(steps));
      }),
      { seed: 5, numRuns: EMULATED ? 50 : 1000 },
    );
  });

  /** Runs `body` until the `ballast` of all its rounds is more than the tenant's memory. */
  const repeat = (body) =>
    create({ memoryMb: 32 }).evalSync(`const { signal: lasting } = new AbortController();
      for (let i = 0; i < 600; i++) { const ballast = new Array(20_000).fill(0.5); ${body} }`);

  for (const [what, body] of Object.entries({
    'that nothing listens to': 'AbortSignal.any([lasting]).ballast = ballast',
    'whose listener was removed': `const signal = AbortSignal.any([lasting]), listener = () => ballast;
      signal.ballast = ballast;
      signal.addEventListener('abort', listener); signal.removeEventListener('abort', listener)`,
    'that another source has aborted': `const other = new AbortController();
      AbortSignal.any([lasting, other.signal]).onabort = () => ballast; other.abort(1)`,
    'whose listener a signal has removed': `const done = new AbortController();
      AbortSignal.any([lasting]).addEventListener('abort', () => ballast, done); done.abort(1)`,
    'of timeouts': 'AbortSignal.any([lasting, AbortSignal.timeout(1e6)]).ballast = ballast',
    'or targets that only name it': `new EventTarget().addEventListener('x', () => ballast, { signal: lasting })`,
  })) {
    it(`does not let a signal keep dependants ${what}`, () => {
      repeat(`${body}; 0`);
    });
  }

  it('keeps a dependant that has a listener', () => {
    const listen = 'AbortSignal.any([lasting]).onabort = () => ballast';
    assertFails(() => repeat(listen), 'ERR_DONKY_MEMORY_LIMIT');
    const heard = create({ memoryMb: 48 }).evalSync(`const source = new AbortController();
      let heard = 0;
      AbortSignal.any([AbortSignal.any([source.signal])]).onabort = () => heard++;
      for (let i = 0; i < 200; i++) globalThis.garbage = new Array(2e5).fill(0.5);
      source.abort();
      heard`);
    assert.equal(heard, 1);
  });

  it('gives a call the timeout that its result waits for, and waits for no other', async () => {
    const tenant = create();
    const wait = (signal) =>
      `new Promise((resolve) => (${signal}.onabort = ({ target }) => resolve(target.reason.name)))`;
    for (const signal of ['AbortSignal.timeout(5)', 'AbortSignal.any([AbortSignal.timeout(5)])']) {
      assert.equal(await tenant.eval(wait(signal)), 'TimeoutError');
      assert.equal(tenant.evalSync(wait(signal)), 'TimeoutError');
    }
    const unused = 'AbortSignal.timeout(1e9).onabort = () => {}; 1';
    assert.equal(await tenant.eval(unused, { untilIdle: true }), 1);
  });

  it('gives a call a timeout that an earlier call also listens to', () => {
    const tenant = create();
    tenant.evalSync('const shared = AbortSignal.timeout(100); shared.onabort = () => {}; 0');
    const name = tenant.evalSync(`new Promise((resolve) => {
      if (shared.aborted) resolve();
      shared.addEventListener('abort', resolve);
    }).then(() => shared.reason.name)`);
    assert.equal(name, 'TimeoutError');
  });

  it('times out a signal that outlives its call, but never in the middle of a task', async () => {
    const tenant = create();
    const during =
      tenant.evalSync(`const early = AbortSignal.timeout(1), later = new AbortController();
      const either = AbortSignal.any([later.signal, early]);
      for (const start = Date.now(); Date.now() < start + 5; );
      early.aborted`);
    assert.equal(during, false);
    await sleep(5);
    assert.equal(tenant.evalSync('later.abort(); either.reason.name'), 'TimeoutError');
    assert.throws(() => tenant.evalSync('early.throwIfAborted()'), { name: 'TimeoutError' });
  });

  it("tells the script's listeners of what nothing caught, and then the host", async () => {
    const reported = [];
    const tenant = create({ onUnhandledRejection: (error) => reported.push(error.message) });
    const seen = await tenant.eval(
      `const seen = [onerror], pause = () => new Promise((resolve) => setTimeout(resolve));
      onerror = (message, file, line, column, error) => {
        seen.push([message, file, line, column > 0]);
        if (error.message === 'again') throw new Error('in onerror');
        return error.message === 'quiet';
      };
      self.onunhandledrejection = (event) => {
        seen.push([event.reason.message, event.isTrusted, event.target === globalThis]);
        if (event.reason.message === 'forgiven') event.preventDefault();
      };
      addEventListener('rejectionhandled', ({ promise }) => seen.push(promise === late));
      reportError(new Error('quiet'));
      reportError(new Error('again'));
      setTimeout(() => { throw new TypeError('loud') });
      Promise.reject(new Error('forgiven'));
      const late = Promise.reject(new Error('late'));
      pause().then(() => void late.catch(() => {})).then(pause).then(() => seen)`,
      { filename: 'main.js' },
    );
    assert.deepEqual(seen, [
      null,
      ['Uncaught Error: quiet', 'main.js', 12, true],
      ['Uncaught Error: again', 'main.js', 13, true],
      ['forgiven', true, true],
      ['late', true, true],
      ['Uncaught TypeError: loud', 'main.js', 14, true],
      true,
    ]);
    assert.deepEqual(reported, ['in onerror', 'again', 'late', 'loud']);
  });

  it('lets a script use the names of the handlers for itself', () => {
    const tenant = create();
    assert.equal(tenant.evalSync('function onerror() { return 1 }; onerror()'), 1);
    assert.equal(tenant.evalSync('let onunhandledrejection = 2; onunhandledrejection'), 2);
  });
});

onEachBackend(({ create }) => {
  it('has events whatever a script has replaced', async () => {
    const use = async () => {
      const seen = [];
      const target = new EventTarget();
      const [first, second] = [new AbortController(), new AbortController()];
      target.addEventListener('a', (event) => seen.push(event.detail), { signal: first.signal });
      target.addEventListener('a', { handleEvent: (event) => event.preventDefault() }, true);
      seen.push(target.dispatchEvent(new CustomEvent('a', { detail: 1, cancelable: true })));
      const any = AbortSignal.any([first.signal, second.signal, AbortSignal.timeout(1e6)]);
      any.onabort = (event) => seen.push(event.isTrusted, any.reason.name, any.reason.code);
      first.abort();
      seen.push(target.dispatchEvent(new Event('a')), new MessageEvent('m', { data: 2 }).data);
      const listener = (event) => (
        event.preventDefault(),
        seen.push(event.message ?? event.reason)
      );
      addEventListener('error', listener, { once: true });
      addEventListener('unhandledrejection', listener, { once: true });
      reportError(3);
      Promise.reject(4);
      await new Promise((resolve) => (AbortSignal.timeout(1).onabort = () => resolve()));
      return seen.join();
    };
    const parts = ['base', 'events', 'event-types', 'global-events'];
    const right = '1,false,true,AbortError,20,true,2,Uncaught 3,4';
    assert.equal(await assertSealed(create, parts, use), right);
  });
});

// Programs, as in programs.mjs, about what counts against a timeout. The host takes longer than the
// timeout, and the guest needs a tiny part of it.

const timeout = 1000;
const LONGER = 1.2 * timeout;

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms, 'late'));
const framesOf = ({ message, stack }) => [message, stack.match(/\b(inner|outer)Frame\b/g)];

export const programs = {
  'time in the host': ({ ivm, isolate, context }) => {
    const other = new ivm.Isolate().createContextSync();
    const third = () => block(LONGER / 3);
    const slowly = [new ivm.Reference(() => block(LONGER)), new ivm.Reference(() => sleep(LONGER))];
    const relayed = other.evalClosureSync('return () => $0()', [third]);
    const nested = () => context.evalClosureSync('$0()', [third]);
    const milliseconds = () => [isolate.cpuTime, isolate.wallTime].map((ns) => Number(ns) / 1e6);
    return [
      () =>
        context.evalClosure('return $0.applySync() + $1.applySyncPromise()', slowly, { timeout }),
      () =>
        context.evalClosureSync('$0(), $1(), $2(); return 1', [third, relayed, nested], {
          timeout: 333,
        }),
      () => milliseconds().map((ms) => ms > 2 * LONGER),
      () =>
        context.evalClosure(
          '$0.applySyncPromise(); for (;;);',
          [new ivm.Reference(() => sleep(50))],
          { timeout: 30 },
        ),
      () => context.evalClosureSync('for (;;) $0()', [() => {}], { timeout: 30 }),
    ];
  },
  'a busy event loop': ({ context }) => [
    async () => {
      // The guest asks while the host is blocked.
      const first = () => void setImmediate(block, LONGER);
      const code = '$0(); for (const end = Date.now() + 50; Date.now() < end; ); return $1()';
      return context.evalClosure(code, [first, () => 1], { timeout });
    },
  ],
  'stacks of timeouts': ({ context }) => {
    const code =
      'function innerFrame() { for (;;); }\nfunction outerFrame() { innerFrame() }\nouterFrame()';
    return [
      () => context.eval(code, { timeout: 200 }).catch(framesOf),
      () => {
        try {
          context.evalSync(code, { timeout: 200 });
        } catch (error) {
          return framesOf(error);
        }
      },
    ];
  },
};

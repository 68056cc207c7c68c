// Programs, as in programs.mjs, about who owns a buffer. Each of USES runs in the host and in a guest.

const USES = [
  ({ ExternalCopy }) => {
    const view = new Uint8Array([1, 2, 3, 4]).subarray(1, 3);
    const copy = new ExternalCopy(view, { transferOut: true });
    const [first, second] = [copy.copy(), copy.copy({ transferIn: true })];
    return [
      view.length,
      first.byteOffset,
      first.buffer,
      second.buffer,
      first.buffer === second.buffer,
    ];
  },
  ({ ExternalCopy }) => {
    const copy = new ExternalCopy(new ArrayBuffer(2));
    copy.copy({ transferIn: true });
    return copy.copy();
  },
  ({ ExternalCopy }) => {
    const copy = new ExternalCopy({ buffer: new ArrayBuffer(2) });
    return [copy.copy({ transferIn: true }), copy.copy()];
  },
  ({ ExternalCopy }) => {
    const [buffer, other, kept] = [4, 2, 1].map((size) => new ArrayBuffer(size));
    const value = { a: new Uint16Array(buffer, 2), b: new DataView(buffer, 1, 2), buffer, kept };
    const copy = new ExternalCopy(value, { transferList: [buffer, other] });
    const { a, b, buffer: whole } = copy.copy({ transferIn: true });
    const sizes = [buffer, other, kept, whole, a, b].map(({ byteLength }) => byteLength);
    try {
      copy.copy();
    } catch ({ message }) {
      return [message, sizes, a.buffer === whole, b.buffer === whole, b.byteOffset];
    }
  },
  ({ ExternalCopy }) => {
    const buffer = new ArrayBuffer(2);
    new ExternalCopy({ buffer }, { transferOut: true });
    return buffer.byteLength;
  },
  ({ ExternalCopy }) => new ExternalCopy({}, { transferList: [new Uint8Array(1)] }),
  ({ ExternalCopy }) =>
    new ExternalCopy(new WebAssembly.Memory({ initial: 1 }).buffer, { transferOut: true }),
  ({ ExternalCopy }) => {
    const buffer = new ArrayBuffer(2);
    try {
      new ExternalCopy({ buffer, symbol: Symbol() }, { transferList: [buffer] });
    } catch {
      return buffer.byteLength;
    }
  },
  ({ ExternalCopy }) => new ExternalCopy(new Uint8Array([1, 2, 3]).subarray(1)).copy().buffer,
  ({ ExternalCopy }) => new ExternalCopy(new ArrayBuffer(2, { maxByteLength: 8 })).copy().resizable,
  ({ ExternalCopy }) => {
    const buffer = new ArrayBuffer(2, { maxByteLength: 8 });
    return new ExternalCopy(buffer, { transferOut: true }).copy({ transferIn: true }).maxByteLength;
  },
  ({ ExternalCopy }) =>
    [4, 8].map((maxByteLength) => {
      const buffer = new ArrayBuffer(4, { maxByteLength });
      const views = [new Uint8Array(buffer).fill(7), new Uint8Array(buffer, 0, 4)];
      const copy = new ExternalCopy({ buffer, views }).copy();
      copy.buffer.resize(3);
      return [copy.buffer.maxByteLength, copy.views.map((view) => view.length), [...views[0]]];
    }),
  ({ ExternalCopy }) => {
    const view = new Int32Array(new SharedArrayBuffer(8), 4);
    const copy = new ExternalCopy({ view, buffer: view.buffer }).copy();
    copy.view[0] = 5;
    return [view[0], copy.buffer === view.buffer, copy.view.buffer instanceof SharedArrayBuffer];
  },
  ({ ExternalCopy }) => {
    const before = ExternalCopy.totalExternalSize;
    const copy = new ExternalCopy('x'.repeat(2 ** 20));
    const held = ExternalCopy.totalExternalSize - before;
    copy.release();
    return [Math.round(held / 2 ** 20), ExternalCopy.totalExternalSize <= before];
  },
  ({ ExternalCopy, Reference }) => {
    const [token, echo] = [new ExternalCopy(1).copyInto(), new Reference((value) => value)];
    echo.applySync(undefined, [token]);
    return echo.applySync(undefined, [token]);
  },
  ({ ExternalCopy }) => {
    const copy = new ExternalCopy([new ExternalCopy('text').copyInto()]);
    return [copy.copy({ release: true }).map((each) => typeof each)];
  },
];

const result = { copy: true };

export const programs = {
  "buffers' owners in the host": ({ ivm }) => USES.map((use) => () => use(ivm)),
  "buffers' owners in a guest": ({ ivm, context }) =>
    USES.map((use) => () => context.evalClosureSync(`return (${use})($0)`, [ivm], { result })),
  'buffers that cross': ({ ivm, context }) => {
    const run = (code, ...args) => context.evalClosureSync(code, args, { result });
    const [first, second] = [0, 1].map(
      () => new ivm.ExternalCopy(new Uint8Array([1, 2, 3]).subarray(1), { transferOut: true }),
    );
    const resizable = new ivm.ExternalCopy([
      new Uint8Array(new ArrayBuffer(2, { maxByteLength: 6 })),
    ]);
    return [
      () => run('return [$0.byteOffset, $0.buffer]', first.copyInto({ transferIn: true })),
      () => first.copy(),
      () => run('globalThis.held = $0; return $0.copy()', second),
      () => run('return held.copy({ transferIn: true })'),
      () => second.copy(),
      () => run('return held.copy()'),
      () => run('$0[0].buffer.resize(5); return $0[0].length', resizable.copyInto()),
      () => run('return $0', resizable.copyInto())[0].buffer.maxByteLength,
      () =>
        run(
          'const b = new ArrayBuffer(8, { maxByteLength: 9 }), v = new Uint8Array(b, 4, 4); b.resize(2); return v',
        ),
    ];
  },
};

// What is changed in Node's lib/ before it is embedded. An edit that no longer applies fails the build.
import { parse } from 'acorn';

/** @typedef {(text: string) => string} Edit */

/** @param {string | RegExp} from a pattern must be global @param {string} to @returns {Edit} */
const replace = (from, to) => (text) => {
  const edited = text.replaceAll(from, to);
  if (edited === text) throw new Error(`Node's source does not have ${String(from)}`);
  return edited;
};

/** @param {string} end @returns {Edit} */
const append = (end) => (text) => `${text}\n${end}`;

/**
 * Keeps only the declarations that `names` need, and exports `names`.
 * @param {string} names
 * @param {Record<string, string>} given expressions that take the place of declarations
 * @returns {Edit}
 */
const only =
  (names, given = {}) =>
  (text) => {
    const wordsOf = (/** @type {string} */ code) =>
      code.replace(/\/\*[^]*?\*\/|^\s*\/\/.*/gm, '').match(/[\w$]+/g) ?? [];
    const declarations = parse(text, { ecmaVersion: 2025 }).body.flatMap((node) => {
      const code = text.slice(node.start, node.end);
      if (node.type === 'FunctionDeclaration') return [{ code, declares: [node.id.name] }];
      if (node.type !== 'VariableDeclaration') return [];
      const declares = node.declarations.flatMap(({ id }) => wordsOf(text.slice(id.start, id.end)));
      return [{ code, declares }];
    });
    const needed = new Set(wordsOf(names));
    const kept = new Set();
    for (const name of needed) {
      const found = declarations.find(({ declares }) => declares.includes(name));
      if (!found || name in given) continue;
      kept.add(found);
      wordsOf(found.code).forEach((word) => needed.add(word));
    }
    return [
      "'use strict';",
      ...Object.entries(given).map(([name, value]) => `const ${name} = ${value};`),
      ...declarations.filter((each) => kept.has(each)).map(({ code }) => code),
      `module.exports = { ${names} };`,
    ].join('\n');
  };

/**
 * These classes keep their state where a copy would miss it. The engine refuses to copy an instance
 * of a class of Node's that has a tag.
 * @param {string} names
 */
const uncopyable = (names) =>
  append(`for (const type of new primordials.SafeArrayIterator([${names}])) {
    const tag = { __proto__: null, value: type.name, writable: true, configurable: true };
    primordials.ObjectDefineProperty(type.prototype, primordials.SymbolToStringTag, tag);
  }`);

/** The tenant's web streams do not have the symbols by which Node asks about its own. */
const WEB_STREAMS = "internalBinding('web_streams')";

/** @type {Record<string, Edit[]>} */
const EDITS = {
  _http_common: [only('checkIsHttpToken, checkInvalidHeaderChar')],
  _http_outgoing: [
    only('validateHeaderName, validateHeaderValue', {
      checkIsHttpToken: "require('_http_common').checkIsHttpToken",
      checkInvalidHeaderChar: "require('_http_common').checkInvalidHeaderChar",
    }),
  ],
  // No pool: a Buffer that is copied to the host, or transferred, takes its whole ArrayBuffer.
  buffer: [replace('Buffer.poolSize >>> 1', '0'), replace(/^createPool\(\);/gm, '')],
  events: [
    replace(
      '(emitterOrTarget?.[kMaxEventTargetListeners])',
      "(require('internal/event_target').isEventTarget(emitterOrTarget))",
    ),
    replace(
      'return emitterOrTarget[kMaxEventTargetListeners]',
      `$& ?? (emitterOrTarget[primordials.SymbolToStringTag] === 'AbortSignal' ? 0 : defaultMaxListeners)`,
    ),
    replace(
      /target\[kMaxEventTargetListeners\] = n;[^]*?= false;/g,
      'ObjectDefineProperty(target, kMaxEventTargetListeners, { __proto__: null, value: n, configurable: true });',
    ),
    replace(
      /const root = emitterOrTarget\[kEvents\][^]*?return listeners;/g,
      "return require('internal/event_target').listenersOf(emitterOrTarget, type);",
    ),
  ],
  // Node reads the failed call from the script's file.
  'internal/assert/utils': [
    only('innerOk', { getErrMessage: "internalBinding('assert').describeFailedCall" }),
  ],
  'internal/crypto/cipher': [uncopyable('Cipheriv, Decipheriv')],
  'internal/crypto/diffiehellman': [uncopyable('DiffieHellman, DiffieHellmanGroup, ECDH')],
  'internal/crypto/hash': [uncopyable('Hash, Hmac')],
  'internal/crypto/x509': [uncopyable('X509Certificate')],
  // Making several hundred classes would be most of the cost of the first Buffer.
  'internal/errors': [
    replace(
      /^function E\(/gm,
      `function E(code, ...rest) {
        const define = (how) => ObjectDefineProperty(codes, code, { __proto__: null, ...how });
        const get = () => (defineError(code, ...rest), codes[code]);
        define({ get, set: (value) => define({ value }), configurable: true, enumerable: true });
      }
      function defineError(`,
    ),
    // Node sets the limit to 0 for a moment. A call that was stopped then would leave it so.
    replace(/^function isErrorStackTraceLimitWritable\(\) \{/gm, '$& return false;'),
    // Node's hook for stacks puts the code in their first line. The engine has no such hook.
    replace('ErrorCaptureStackTrace(error, wrappedFn)', 'captureWithCode(error, wrappedFn)'),
    replace(
      /^function makeNodeErrorWithCode\(/gm,
      `function captureWithCode(error, above) {
        if (!error[kIsNodeError] || Error.prepareStackTrace) return ErrorCaptureStackTrace(error, above);
        const frames = {};
        ErrorCaptureStackTrace(frames, above);
        error.stack = defaultPrepareStackTrace(error, []) + StringPrototypeSlice(frames.stack ?? '', 5);
      }
      function makeNodeErrorWithCode(Base, key) {
        return class NodeError extends makeErrorClass(Base, key) {
          constructor(...args) {
            super(...new SafeArrayIterator(args));
            captureWithCode(this, new.target);
          }
          get ['constructor']() {
            return Base;
          }
        };
      }
      function makeErrorClass(`,
    ),
  ],
  'internal/mime': [uncopyable('MIMEParams, MIMEType')],
  'internal/net': [only('isIP, isIPv4, isIPv6')],
  'internal/process/warning': [only('emitWarning')],
  'internal/readline/interface': [
    append('Interface.prototype[Symbol.dispose] = function () { this.close(); };'),
  ],
  'internal/streams/add-abort-signal': [
    replace('stream[kControllerErrorFunction](', `${WEB_STREAMS}.error(stream, `),
  ],
  'internal/streams/duplex': [replace(/(toWeb = function|PairFromDuplex)\(duplex/g, '$&, options')],
  'internal/streams/end-of-stream': [
    replace('stream[kIsClosedPromise].promise', `${WEB_STREAMS}.closed(stream)`),
    // As in Node 24, the callback has the stores of the code that gave it.
    replace(
      'callback = once(callback);',
      "callback = once(internalBinding('util').keepAsyncContext(callback));",
    ),
  ],
  'internal/streams/readable': [uncopyable('ReadableState')],
  // As since Node 22.
  'internal/streams/state': [replace('= 16 * 1024;', '= 64 * 1024;')],
  'internal/streams/utils': [
    replace(
      /^function (isReadable|isWritable|isDisturbed|isErrored)\(stream\) \{/gm,
      `$& if (isReadableStream(stream) || isWritableStream(stream)) return ${WEB_STREAMS}.$1(stream);`,
    ),
  ],
  'internal/streams/writable': [uncopyable('WritableState')],
  'internal/url': [
    only(
      `URL, URLSearchParams, domainToASCII, domainToUnicode, fileURLToPath, hostlessProtocol, isURL,
      pathToFileURL, slashedProtocol, unsafeProtocol, urlToHttpOptions`,
      {
        URL: "internalBinding('url').URL",
        URLSearchParams: "internalBinding('url').URLSearchParams",
      },
    ),
  ],
  // As in Node 24, which also looks into the web objects whose state is private here.
  'internal/util/comparisons': [
    replace(
      'ObjectGetPrototypeOf(val1) !== ObjectGetPrototypeOf(val2)',
      '(strict === kStrict && $&)',
    ),
    replace('function isDeepStrictEqual(val1, val2', '$&, skipPrototype'),
    replace('(val1, val2, kStrict)', "(val1, val2, skipPrototype ? 'any prototype' : kStrict)"),
    replace(
      'DatePrototypeGetTime(val1) !== DatePrototypeGetTime(val2)',
      '!ObjectIs(DatePrototypeGetTime(val1), DatePrototypeGetTime(val2))',
    ),
    replace(
      '} else if (isKeyObject(val1)) {',
      `} else if (types.isWeakMap(val1) || types.isWeakSet(val1) || types.isPromise(val1)) {
        return false;
      } else if (val1Tag === '[object URL]') {
        if (val1.href !== val2.href) return false;
      } else if (val1Tag === '[object Blob]' || val1Tag === '[object File]') {
        if (val1.size !== val2.size || val1.type !== val2.type) return false;
        if (val1.name !== val2.name || val1.lastModified !== val2.lastModified) return false;
      $&`,
    ),
  ],
  // Every deep comparison asks, and would load all of crypto.
  'internal/util/types': [
    replace(
      /(is(KeyObject|CryptoKey): \{[^]*?)!process\.versions\.openssl/g,
      "$1obj?.[primordials.SymbolToStringTag] !== '$2'",
    ),
  ],
  // It may load in a base image, before there is an environment.
  'internal/util/debuglog': [
    replace('enabled = testEnabled(set);', 'initializeDebugEnv(process.env.NODE_DEBUG); $&'),
  ],
  // Node 24's `toWeb` can make a byte stream, which takes the buffer of each chunk.
  'internal/webstreams/adapters': [
    replace(
      'const objectMode = streamReadable.readableObjectMode;',
      `$& const type = options?.type;
      require('internal/validators').validateOneOf(type, 'options.type', ['bytes', undefined]);`,
    ),
    replace('evaluateStrategyOrFallback(options?.strategy)', 'type ? { highWaterMark } : $&'),
    replace(
      'if (Buffer.isBuffer(chunk) && !objectMode)',
      'if (type && chunk.byteLength === 0) return; if (Buffer.isBuffer(chunk) && (type || !objectMode))',
    ),
    replace(
      /if \(wasCanceled\) \{[^]*?controller\.close\(\);/g,
      '$& controller.byobRequest?.respond(0);',
    ),
    replace('pull() { streamReadable.resume(); },', '$& type,'),
    replace('function newReadableWritablePairFromDuplex(duplex', '$&, options'),
    replace('FromStreamReadable(duplex', '$&, { type: options?.readableType ?? options?.type }'),
  ],
  path: [replace("emitExperimentalWarning('glob');", '')],
  util: [replace(/(isDeepStrictEqual|internalDeepEqual)\(a, b/g, '$&, skipPrototype')],
  // Two options of Node 24's, which engine/runtime/node-zlib.ts carries out.
  zlib: [
    replace(
      'this._writeState, processCallback);',
      'this._writeState, processCallback, opts?.dictionary);',
    ),
    replace(
      'handle.onerror = zlibOnError;',
      `$& const { rejectGarbageAfterEnd = false } = opts || {};
      require('internal/validators').validateBoolean(rejectGarbageAfterEnd, 'options.rejectGarbageAfterEnd');
      handle.rejectGarbageAfterEnd = rejectGarbageAfterEnd;`,
    ),
    replace(
      'error = genericNodeError(',
      "error = code === 'ERR_TRAILING_JUNK_AFTER_STREAM_END' ? new TypeError(message) : genericNodeError(",
    ),
  ],
};

/** @param {string} id @param {string} text */
export const edit = (id, text) => (EDITS[id] ?? []).reduce((sofar, each) => each(sofar), text);

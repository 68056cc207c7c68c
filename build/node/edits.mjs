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
    replace('return emitterOrTarget[kMaxEventTargetListeners]', '$& ?? defaultMaxListeners'),
    replace(
      /const root = emitterOrTarget\[kEvents\][^]*?return listeners;/g,
      "return require('internal/event_target').listenersOf(emitterOrTarget, type);",
    ),
  ],
  // Node reads the failed call from the script's file.
  'internal/assert/utils': [
    only('innerOk', { getErrMessage: "internalBinding('assert').describeFailedCall" }),
  ],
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
  'internal/net': [only('isIP, isIPv4, isIPv6')],
  'internal/process/warning': [only('emitWarning')],
  'internal/streams/add-abort-signal': [
    replace('stream[kControllerErrorFunction](', `${WEB_STREAMS}.error(stream, `),
  ],
  'internal/streams/end-of-stream': [
    replace('stream[kIsClosedPromise].promise', `${WEB_STREAMS}.closed(stream)`),
  ],
  // As since Node 22.
  'internal/streams/state': [replace('= 16 * 1024;', '= 64 * 1024;')],
  'internal/streams/utils': [
    replace(
      /^function (isReadable|isWritable|isDisturbed|isErrored)\(stream\) \{/gm,
      `$& if (isReadableStream(stream) || isWritableStream(stream)) return ${WEB_STREAMS}.$1(stream);`,
    ),
  ],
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
  // Every deep comparison asks, and would load all of crypto.
  'internal/util/types': [
    replace(
      /(is(KeyObject|CryptoKey): \{[^]*?)!process\.versions\.openssl/g,
      "$1obj?.[primordials.SymbolToStringTag] !== '$2'",
    ),
  ],
  'internal/util/debuglog': [append('initializeDebugEnv(process.env.NODE_DEBUG);')],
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

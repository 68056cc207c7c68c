// The numbers that the host and the engine agree on. The build writes them into a C++ header too:
// `RequestKind.eval` becomes `protocol::kEval`, and MAX_ARGUMENTS `protocol::kMaxArguments`.
//
// The two sides exchange frames (frame.h), and docs/architecture.md follows some calls. A frame may
// carry a message, which holds values. Each piece of script that runs is one *turn* of a *call*. The
// timers and the host's promises that a turn starts belong to its call, and give it further turns.

export const MAX_MESSAGE_SIZE = 134_217_728;
export const MAX_ARGUMENTS = 65_535;
/** The most of a message that one frame carries: in a dcall, and in a ring. */
export const DIRECT_PIECE_SIZE = 131_072;
export const RING_PIECE_SIZE = 16_384;
/** The domain's argument is a code::Coverage, plus this to load the runtime's parts at the start, */
export const PRELOAD = 4;
/** and this to load the commonest of Node's modules too (alone, it makes the image for sites), */
export const PRELOAD_NODE = 8;
/** and this for each thread that V8 may start. */
export const PER_THREAD = 16;

/** From the host. The first nine begin a call, whose time limit is the frame's `delayMs`. */
export const RequestKind = {
  /**
   * An array of whether to add `fetch`, any time zone, any locale, any settings of Node's `process`,
   * and names that a declaration may hide; and an object whose properties become globals. It returns
   * nothing, or an array of a Refusal and a name.
   */
  define: 1,
  /** The source, and an array of its name and its code cache. The argument discards the result. */
  eval: 2,
  /** A dotted name, and an array of arguments. */
  call: 3,
  /** An export of runtime/modules.ts, and an array of arguments. The argument is as for `eval`. */
  load: 4,
  /** As `load`, for runtime/isolate.ts. */
  isolate: 5,
  /** A global's name, and an array of a region's size and the length to show. The argument is the region. */
  share: 6,
  /** As `load`, for runtime/handles.ts. */
  useHandle: 7,
  /** The domain will be saved, so V8's threads should end. The argument collects garbage first. */
  stopWorkers: 8,
  /** For the debugger, which gives the argument its meaning. */
  inspect: 9,
  /** The name of a step of engine/warm-up.h, and an array of its arguments. */
  warmUp: 10,

  // In the ring only.
  /** The outcome of the host's promise whose number is the argument. */
  settle: 11,
  /** The host has room for the invocations that it refused. */
  credit: 12,

  // In a dcall only.
  /** Takes turns until there are none. `Yield.soon` waits for as many as the argument says. */
  run: 13,
  /** Lets a turn go on after a reply. After `invoke`, it has an outcome or a flag. */
  answer: 14,
  /** Drops all that a call has left, unless it is `lasting`. The argument is whether it was posted in the ring. */
  stop: 15,
  /** A turn in which the promises of dropped work are rejected. */
  cleanUp: 16,
  /** For an engine that has run no script, and has time to get ready for one. */
  rehearse: 17,
  /** A call of one turn, before `stop`. It returns the stack frames of the call that is the argument. */
  where: 18,

  /** The next piece of the host's message, or a request for the next of the engine's. */
  piece: 19,
} as const;

/** From the engine. Only `result` goes in the ring. Those after it come from a turn, which waits for `answer`. */
export const ReplyKind = {
  /** Asks for the next piece of the host's message. */
  more: 32,
  /** The request has been served. It is a `result` too. `delayMs` is when the engine wants `run`, and negative if the host has sent it work. */
  return: 33,
  /** The call's outcome, if there is a message, and whether the call is `done`. */
  result: 34,
  /** Calls the host's function whose number is the argument, for an answer. */
  invoke: 35,
  /** An outcome that no call has: what nothing caught. */
  uncaught: 36,
} as const;

export const Flag = {
  /** On a call in a dcall: hold the result until the call's timers have run. */
  untilIdle: 1,
  /** On an answer: the function returned a promise, and `settle` will follow. */
  promised: 2,
  /** On an answer: the function was not called. Ask again after `settle` or `credit`. */
  refused: 4,
  /** On `invoke`: an earlier one of the call's was refused, and still waits. */
  behind: 8,
  /** On a result: the call has nothing left. `argument` timers and `promise` host calls were dropped. */
  done: 16,
  /** With `done`: the engine wants `cleanUp`. */
  orphans: 32,
  /** On a result: all that the call has left are timers that `untilIdle` does not wait for. */
  idle: 64,
  /** On a call in a dcall, or on `stop`: the call's timers and host promises outlive it. */
  lasting: 128,
  /** On a result, in place of `lasting`: the call has no deadline, and has timers that `untilIdle` waits for. */
  timers: 128,
} as const;

/** Why `define` has failed. */
export const Refusal = { unknownZone: 0, readOnly: 1, hidden: 2, unknownLocale: 3 } as const;

/** What the host asks of an engine that is taking turns. */
export const Yield = { never: 0, soon: 1, beforeNextTurn: 2 } as const;

/** The first value of a message that says how a function ended. The first two have a second. */
export const Outcome = {
  returned: 0,
  threw: 1,
  tooLarge: 3,
  /** The result could not be copied, and a second value is why. With none, nor could that error. */
  uncopyable: 4,
} as const;

/**
 * A message is one value or two, each a tag and what follows it. A *number* is a varint: seven bits
 * to a byte, the lowest first. *Bytes* are a number and that many bytes, little-endian and not
 * aligned. *Entries* are values in pairs, a key and what it holds, up to an `end`.
 */
export const Tag = {
  end: 0,
  /** In place of an element or a field that the object does not have. */
  hole: 1,
  undefined: 2,
  null: 3,
  false: 4,
  true: 5,
  /** A number, with the sign in its lowest bit (zigzag). */
  int32: 6,
  /** Eight bytes. */
  double: 7,
  /** Bytes, as for `utf16`, `code` and `buffer`. */
  latin1: 8,
  utf16: 9,
  /** A byte that is 1 if it is negative, and the bytes of its 64-bit words. */
  bigInt: 10,
  /** The offset in the message of an earlier object's tag, which has SHARED_TAG. */
  reference: 11,
  /** A number, whose meaning the caller of the codec gives. */
  handle: 12,
  /** A code cache. Only the host sends it. */
  code: 13,
  /**
   * An object, with a list of keys that later objects may use too: a byte for the slot that keeps
   * the list, a byte that counts the keys, the keys as bytes, and a value for each. A key is
   * Latin-1, has less than 128 characters, and does not start with a digit.
   */
  shape: 14,
  /** A slot, and a value for each of its keys. */
  object: 15,
  /** Any other object: entries. */
  dictionary: 16,
  /** The length, that many values, and entries for any other properties. */
  array: 17,
  /** The same, but an `end` cuts the values short. */
  sparseArray: 18,
  /** Entries. */
  map: 19,
  /** Values, up to an `end`. */
  set: 20,
  /** Eight bytes. */
  date: 21,
  /** A primitive value. */
  boxed: 22,
  /** A number that has V8's flags, and a string value. */
  regExp: 23,
  buffer: 24,
  /** A byte for the type, numbers for the offset and the size in bytes, and a buffer value. */
  view: 25,
  /** A byte for the type, entries that are not enumerable (any message first), and ones that are. */
  error: 26,
} as const;

/** A writer goes back and adds it to a tag that it refers to, so a reader remembers no other. */
export const SHARED_TAG = 0x80;
export const SHAPE_SLOTS = 32;
export const MAX_SHAPE_KEYS = 64;

/** The host functions that engine/runtime/ calls. The user's follow them. */
export const Service = {
  console: 0,
  resolve: 1,
  load: 2,
  fetch: 3,
  read: 4,
  write: 5,
  cancel: 6,
  closed: 7,
  readModule: 8,
  /** Stops the call that makes it, with a status. */
  exit: 9,
  loadMany: 10,
  /** For functions, streams and iterators that have crossed. */
  handle: 11,
  /** For the debugger, while a session is open. */
  inspect: 12,
  /** A module's source map. */
  loadMap: 13,
  /** The milliseconds that the running turn may still take, at most. */
  timeLeft: 14,
} as const;

/** The one host function of the isolated-vm layer, whose tenants have no services. */
export const ISOLATE_FUNCTION = 1;

/** The numbers at the start of the addon's call buffer. The first nine are a frame's. */
export const Slot = {
  kind: 0,
  flags: 1,
  depth: 2,
  size: 3,
  total: 4,
  call: 5,
  argument: 6,
  promise: 7,
  delayMs: 8,
  timeoutMs: 9,
  cpuLimitMs: 10,
  yield: 11,
  /** The call whose turn was running, by the engine's word. */
  turn: 12,
  turnLimitMs: 13,
  count: 16,
} as const;

/** What the addon has for TypeScript. */
export const ChannelEvent = { none: 0, ringFrame: 1, directFrame: 2, expiry: 3 } as const;

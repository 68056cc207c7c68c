// WebSocket and WebSocketPair, as workerd has them.
import { CloseCode, MAX_REASON_BYTES, isCloseCode } from '../../../protocol/websocket';
import { copyOf, join } from '../http/bytes';
import {
  KEY,
  defineAccessor,
  defineConstant,
  defineInterface,
  domError,
  isBufferSource,
  isObject,
  requireArguments,
  toDictionary,
  toNumber,
  toScalars,
  toText,
} from '../shared/idl';
import { End, type Message, STATES } from './end';

const getHandler = engine.use('events', 'getHandler');
const setHandler = engine.use('events', 'setHandler');

function toMessage(data: unknown): Message {
  if (!isObject(data)) return toScalars(data);
  if (isBufferSource(data)) return copyOf(data);
  if (!engine.use('blob', 'isBlob')(data)) return toScalars(data);
  return join(engine.use('blob', 'contentOf')(data).pieces);
}

function requireAccepted(end: End): void {
  if (!end.accepted) throw new TypeError('Call accept() on the WebSocket before you use it.');
}

export let isWebSocket: (value: unknown) => value is WebSocket;
export let endOf: (socket: WebSocket) => End;

export class WebSocket extends engine.use('events', 'EventTarget') {
  readonly #end = new End(this);

  static {
    isWebSocket = (value): value is WebSocket => isObject(value) && #end in value;
    endOf = (socket) => socket.#end;
  }

  constructor(key: unknown) {
    if (key !== KEY) {
      const message = 'A site cannot open a WebSocket. It can accept one, with WebSocketPair.';
      throw domError('NotSupportedError', message);
    }
    super();
  }

  get readyState(): number {
    return this.#end.readyState;
  }

  get bufferedAmount(): number {
    return this.#end.peer.bufferedAmount;
  }

  get binaryType(): string {
    return this.#end.binaryType;
  }

  set binaryType(given: unknown) {
    const type = toText(given);
    if (type === 'arraybuffer' || type === 'blob') this.#end.binaryType = type;
  }

  accept(options: unknown = undefined): void {
    const end = this.#end;
    const { allowHalfOpen } = toDictionary(options);
    if (end.returned) throw new TypeError('The WebSocket has been returned in a Response.');
    end.accept(Boolean(allowHalfOpen));
  }

  send(data: unknown): void {
    const end = this.#end;
    requireArguments(arguments.length, 1);
    const message = toMessage(data);
    if (end.sentClose) throw new TypeError("Can't call WebSocket send() after close().");
    requireAccepted(end);
    end.peer.post(message);
  }

  close(givenCode: unknown = undefined, givenReason: unknown = undefined): void {
    const end = this.#end;
    const code = givenCode === undefined ? CloseCode.none : Math.trunc(toNumber(givenCode));
    const reason = givenReason === undefined ? '' : toScalars(givenReason);
    // Listeners often pass on the code of a `close` event, which may be one that no frame can have.
    const passedOn =
      end.readyState === STATES.CLOSED && (code === CloseCode.none || code === CloseCode.abnormal);
    if (passedOn) {
      end.close([CloseCode.none, '']);
      return;
    }
    if (givenCode === undefined ? reason !== '' : !isCloseCode(code)) {
      throw domError('InvalidAccessError', `Invalid WebSocket close code: ${toText(givenCode)}.`);
    }
    if (engine.utf8Length(reason) > MAX_REASON_BYTES) {
      throw domError('SyntaxError', 'The reason for closing takes more than 123 bytes of UTF-8.');
    }
    requireAccepted(end);
    end.close([code, reason]);
  }
}

for (const [name, value] of Object.entries(STATES)) {
  defineConstant(WebSocket, name, value);
  defineConstant(WebSocket, `READY_STATE_${name}`, value);
}
// Only a socket that has connected out has any of these.
for (const [name, value] of Object.entries({ url: null, protocol: '', extensions: '' })) {
  defineAccessor(WebSocket, name, {
    get [name]() {
      endOf(this);
      return value;
    },
  });
}
for (const type of ['open', 'message', 'close', 'error']) {
  const name = `on${type}`;
  defineAccessor(WebSocket, name, {
    get [name](): unknown {
      return getHandler(this, type);
    },
    set [name](handler: unknown) {
      setHandler(this, type, handler);
    },
  });
}
defineInterface(WebSocket, 'WebSocket');

export class WebSocketPair {
  0 = new WebSocket(KEY);
  1 = new WebSocket(KEY);

  constructor() {
    endOf(this[0]).peer = endOf(this[1]);
    endOf(this[1]).peer = endOf(this[0]);
  }

  *[Symbol.iterator](): Generator<WebSocket> {
    yield this[0];
    yield this[1];
  }
}
defineInterface(WebSocketPair, 'WebSocketPair');

import { nameClass, toText } from '../idl';
import { Body, Content, contents } from './body';
import { Headers, immutable } from './headers';

export const BODILESS = [101, 103, 204, 205, 304];

interface ResponseInit {
  status?: unknown;
  statusText?: unknown;
  headers?: unknown;
}

interface State {
  status: number;
  statusText: string;
  type: string;
  url: string;
  redirected: boolean;
}

/** Makes a response that its constructor cannot, with immutable headers. */
export let forge: (state: Partial<State>, headers: unknown, content: Content | null) => Response;

export class Response extends Body {
  #state: State;
  readonly #headers: Headers;

  static {
    forge = (state, headers, content) => {
      const response = new Response(content, { headers });
      response.#state = { ...response.#state, ...state };
      immutable.add(response.#headers);
      return response;
    };
  }

  constructor(body: unknown = null, init?: ResponseInit | null) {
    super();
    const status = Math.trunc(Number(init?.status ?? 200));
    const statusText = toText(init?.statusText ?? '');
    if (!(status >= 200 && status <= 599)) throw new RangeError('status must be from 200 to 599.');
    if (/[^\t\x20-\x7e\x80-\xff]/.test(statusText)) throw new TypeError('statusText is not valid.');
    if (body !== null && BODILESS.includes(status)) {
      throw new TypeError(`A response with the status ${String(status)} cannot have a body.`);
    }
    this.#state = { status, statusText, type: 'default', url: '', redirected: false };
    this.#headers = new Headers(init?.headers);
    contents.set(this, Content.from(body, this.#headers));
  }

  static error(): Response {
    return forge({ status: 0, type: 'error' }, [], null);
  }

  static redirect(url: unknown, status = 302): Response {
    const location = new (engine.use('url', 'URL'))(toText(url)).href;
    if (![301, 302, 303, 307, 308].includes(status)) throw new RangeError('status is no redirect.');
    return forge({ status }, { location }, null);
  }

  static json(data: unknown, init?: ResponseInit | null): Response {
    const text = JSON.stringify(data) as string | undefined;
    if (text === undefined) throw new TypeError('The value has no JSON.');
    const headers = new Headers(init?.headers);
    if (!headers.has('content-type')) headers.set('content-type', 'application/json');
    return new Response(text, { status: init?.status, statusText: init?.statusText, headers });
  }

  get status(): number {
    return this.#state.status;
  }

  get statusText(): string {
    return this.#state.statusText;
  }

  get ok(): boolean {
    return this.status >= 200 && this.status <= 299;
  }

  get type(): string {
    return this.#state.type;
  }

  get url(): string {
    return this.#state.url;
  }

  get redirected(): boolean {
    return this.#state.redirected;
  }

  get headers(): Headers {
    return this.#headers;
  }

  clone(): Response {
    const copy = forge(this.#state, this.#headers, contents.get(this)?.clone() ?? null);
    if (!immutable.has(this.#headers)) immutable.delete(copy.#headers);
    return copy;
  }
}
nameClass(Response, 'Response');

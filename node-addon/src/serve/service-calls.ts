// A site's requests to the sites that it is bound to. The name of the callee, and the request, are hostile.
import { type IncomingMessage, METHODS, type ServerResponse } from 'node:http';
import { Semaphore } from '../base/semaphore';
import type { Call } from '../channel/call';
import { Budget } from '../handles/budget';
import { FetchError, type Incoming, type Outgoing, denied } from '../http/client';
import { CONNECTION_BYTES } from '../http/fetch';
import { pairsOf } from '../http/head';
import { transmit } from '../http/network';
import type { HttpHost, Peers } from '../http/services';
import { MAX_CONNECTIONS } from '../protocol/http';
import { CallChain } from './call-chain';
import { Exchange } from './exchange';
import { VOUCHED } from './forwarded';
import { LONG_MS } from './lifetime';
import { OF_CONNECTION, sendTo } from './loopback';
import type { Route } from './route';
import type { Site } from './site';

/** What the calls need of their handler. */
export interface Router {
  find(name: string): Site | undefined;
  serve(route: Route, request: IncomingMessage, response: ServerResponse): Exchange;
}

/** The calls that one request makes. Its connections are its own, or callees could wait for their callers'. */
interface Caller {
  readonly site: string;
  readonly host: HttpHost;
  readonly exchange: Exchange | undefined;
  readonly chain: CallChain;
  readonly connections: Semaphore;
}

/** Each may cost a search of the caller's requests. */
const MAX_VOUCHED = 32;

const DROPPED = RegExp(`${VOUCHED.source}|^(?:${OF_CONNECTION.join('|')})$`);

const callers = new WeakMap<Call, Caller>();
const budgets = new WeakMap<HttpHost, Budget>();

const exchangeOf = ({ job }: Call) => (job instanceof Exchange ? job : undefined);

const chainOf = (site: string, call: Call): CallChain =>
  (call.config.chain as CallChain | undefined) ?? CallChain.of(site, exchangeOf(call));

function callerOf(site: string, call: Call, host: HttpHost): Caller {
  const known = callers.get(call);
  if (known) return known;
  const exchange = exchangeOf(call);
  const chain = chainOf(site, call);
  const caller = { site, host, exchange, chain, connections: new Semaphore(MAX_CONNECTIONS) };
  callers.set(call, caller);
  return caller;
}

/** A call may stream for hours, so it is not among what the tenant's other work waits for. */
function holdConnection(host: HttpHost, over: AbortSignal): void {
  const { account } = host;
  const budget =
    budgets.get(host) ?? new Budget(account, account.limit, 'too many open calls to other sites');
  budgets.set(host, budget);
  budget.take(CONNECTION_BYTES);
  over.addEventListener('abort', () => {
    budget.adjust(-CONNECTION_BYTES);
  });
}

/** Of the headers that sites can believe, a caller passes on only those that the server gave it. */
function vouchedIn(headers: string[], { exchange, host }: Caller): string {
  const gave = (request: unknown, line: string): boolean =>
    request instanceof Exchange && `${request.fields}\n`.includes(`${line}\n`);
  let others: unknown[] | undefined;
  // One request's code can run in another's turn, as after a promise that they share.
  const isTrue = (line: string): boolean =>
    gave(exchange, line) || (others ??= host.streams.values()).some((each) => gave(each, line));
  const lines = pairsOf(headers)
    .filter(([name]) => VOUCHED.test(name))
    .map(([name, value]) => `\n${name}:${value}`);
  if (lines.length > MAX_VOUCHED) {
    throw new FetchError(`A call may have ${String(MAX_VOUCHED)} headers that only a proxy sets`);
  }
  return lines.filter(isTrue).join('');
}

async function send(router: Router, caller: Caller, name: string, request: Outgoing) {
  const { url, signal } = request;
  const chain = caller.chain.forCall();
  const method = request.method.toUpperCase();
  if (!/^https?:$/.test(url.protocol))
    throw new FetchError('A site takes only HTTP and HTTPS URLs');
  if (!METHODS.includes(method)) throw new FetchError(`A site takes no ${method} request`);
  const missing = (): Error => new FetchError(`There is no site '${name}' for this binding`);
  const client = {
    secure: url.protocol === 'https:',
    dropped: DROPPED,
    fields: vouchedIn(request.headers, caller),
  };
  const returns = chain.admit(name);
  holdConnection(caller.host, signal);
  let callee: Exchange | undefined;
  let timer: NodeJS.Timeout | undefined;
  const accept = (incoming: IncomingMessage, outgoing: ServerResponse): void => {
    const site = router.find(name);
    if (!site) {
      outgoing.writeHead(404).end();
      return;
    }
    const route = { site, url: url.href, prefix: '', client, caller: caller.site };
    const exchange = (callee = router.serve(route, incoming, outgoing));
    chain.leadsTo(exchange);
    if (exchange.listener) return;
    // It is queued, and the requests ahead of it may be waiting for this one's callers.
    if (returns) chain.makeLong(name);
    timer = setTimeout(() => {
      if (!exchange.listener && !chain.makeLong() && returns) exchange.fail(503);
    }, LONG_MS);
  };
  const response: Incoming = await sendTo(accept, { ...request, method }).finally(() => {
    clearTimeout(timer);
  });
  if (callee ? callee.failure === 404 : response.statusCode === 404) throw missing();
  if (callee?.failure === 500)
    throw new FetchError(`The site '${name}' failed, and its log says why`);
  return response;
}

/** For the instances of `site`, which may call the sites in `names`. */
export function peersOf(router: Router, site: string, names: ReadonlySet<unknown>): Peers {
  return {
    chainOf: (call) => chainOf(site, call),
    transportTo(name, call, host) {
      if (!names.has(name)) throw denied('The site has no such binding');
      const caller = callerOf(site, call, host);
      return {
        connections: caller.connections,
        bytes: 0,
        send: (request, reserve) =>
          transmit(request, send.bind(undefined, router, caller, name as string), reserve),
      };
    },
  };
}

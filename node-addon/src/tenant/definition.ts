// What a tenant is given after its start, because no base image or snapshot has it: its globals,
// `fetch`, Node's globals, its time zone and its locale. engine/define.cc is the other side.
import { inspect } from 'node:util';
import { hasSiteImage } from '../channel/config';
import type { CallRequest } from '../handles/requests';
import { Sending } from '../handles/sending';
import { SITE_PROCESS } from '../protocol/sample-site';
import { Refusal, RequestKind } from '../protocol/schema';
import { encodeGlobals } from '../values/globals';
import type { Host } from './host';
import type { Settings } from './settings';

/** What it needs to know of a clone's snapshot. */
interface Origin {
  readonly settings: Settings;
  /** Names that no `let`, `const` or `class` of the snapshot's hides, as earlier clones have found. */
  readonly unhidden: Set<string>;
}

export interface Definition extends CallRequest {
  /** The names that the engine is asked to check. */
  doubtful: readonly string[];
}

const IDENTIFIER = /^[\p{ID_Start}$_][\p{ID_Continue}$]*$/u;
const MAX_UNHIDDEN = 1024;

const isInImage = ({ engine, process }: Settings): boolean =>
  hasSiteImage(engine) && JSON.stringify(process) === JSON.stringify(SITE_PROCESS);

/** Undefined if the engine starts with all that `settings` and `globals` ask for. */
export function definitionOf(
  settings: Settings,
  globals: object | undefined,
  origin: Origin | undefined,
  host: Host,
): Definition | undefined {
  const base = origin?.settings;
  const addFetch = settings.fetch !== undefined && base?.fetch === undefined;
  const zone = settings.timeZone === (base?.timeZone ?? 'UTC') ? undefined : settings.timeZone;
  const locale = settings.locale === (base?.locale ?? 'en-US') ? undefined : settings.locale;
  const hasProcess = base ? settings.process === base.process : isInImage(settings);
  const node = settings.process && !hasProcess ? settings.process : undefined;
  if (!globals && !addFetch && !zone && !locale && !node) return undefined;
  const doubtful = origin
    ? Object.keys(globals ?? {}).filter(
        (name) => !origin.unhidden.has(name) && IDENTIFIER.test(name),
      )
    : [];
  const bytes = encodeGlobals(
    [addFetch, zone, locale, node, doubtful],
    globals ?? {},
    'globals',
    (fn, holder) => host.export(fn, holder),
    { describe: (value) => new Sending(host).describeExposed(value) },
  );
  host.keepHandles();
  // It is kept for resets, and a small one is a view of a pool that it would keep too.
  const message = bytes.length < Buffer.poolSize ? new Uint8Array(bytes) : bytes;
  return { kind: RequestKind.define, argument: 0, message, doubtful };
}

/** For `define()`. Its functions are handles, so they end with a reset, or once they are forgotten. */
export function laterDefinitionOf(globals: object, host: Host): Definition {
  const doubtful = Object.keys(globals).filter((name) => IDENTIFIER.test(name));
  const sending = new Sending(host);
  const describe = (value: object, holder: unknown) =>
    typeof value === 'function'
      ? sending.describeGrant({ value, holder, methods: undefined })
      : sending.describeExposed(value);
  try {
    const first = [false, undefined, undefined, undefined, doubtful];
    const message = encodeGlobals(first, globals, 'globals', undefined, { describe });
    return { kind: RequestKind.define, argument: 0, message, doubtful, sending };
  } catch (error) {
    sending.abandon();
    throw error;
  }
}

/** Throws if the engine has refused `definition`. Its answer is hostile. */
export function checkAnswer(answer: unknown, definition: Definition, origin?: Origin): void {
  if (answer === undefined) {
    for (const name of definition.doubtful) {
      if (origin && origin.unhidden.size < MAX_UNHIDDEN) origin.unhidden.add(name);
    }
    return;
  }
  const [refusal, given] = Array.isArray(answer) ? (answer as unknown[]) : [];
  const name = inspect(typeof given === 'string' ? given : '', { maxStringLength: 60 });
  if (refusal === Refusal.unknownZone) throw new RangeError(`Tenants have no time zone ${name}`);
  if (refusal === Refusal.unknownLocale) throw new RangeError(`Tenants have no locale ${name}`);
  throw new TypeError(
    refusal === Refusal.hidden
      ? `globals cannot define ${name}: a let, const or class ${origin ? 'in the snapshot' : "of the script's"} would hide it`
      : `globals cannot define ${name}: that global is read-only, or the global object is frozen`,
  );
}

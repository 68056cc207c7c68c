// What contexts, scripts and modules share: a place in their guest's table, and a source.
import { CompiledCode } from '../values/compiled-code';
import { DonkyError } from '../base/errors';
import {
  type Handle,
  type Mode,
  type Operation,
  type Completion,
  type Transferable,
  isPrimitive,
  makeTransferable,
} from '../protocol/isolated-vm/transferable';
import { expect } from '../protocol/isolated-vm/peer';
import type { Guest } from './guest';
import { GuestTarget } from './guest-target';
import { ExternalCopy, HOST, Reference } from './host-realm';

export interface ScriptOrigin {
  filename?: string | undefined;
  lineOffset?: number | undefined;
  columnOffset?: number | undefined;
}

export interface ScriptInfo extends ScriptOrigin {
  cachedData?: ExternalCopy<ArrayBuffer> | undefined;
  produceCachedData?: boolean | undefined;
}

/** Something that an operation has made: its place in the guest, and facts about it. */
export type Made = [target: GuestTarget, facts: Record<string, unknown>];

export function unsupported(what: string): DonkyError {
  return new DonkyError('ERR_DONKY_UNSUPPORTED', `Donky does not support ${what}`);
}

export function keepInHost(wrapper: object): void {
  makeTransferable(wrapper, () => {
    throw unsupported('an Isolate, a Context, a Script or a Module inside an isolate');
  });
}

export function sourceOf(code: unknown, origin: ScriptOrigin | undefined): Transferable[] {
  if (typeof code !== 'string') throw new TypeError('The code must be a string');
  const filename: unknown = origin?.filename ?? '<isolated-vm>';
  if (typeof filename !== 'string') throw new TypeError('`filename` must be a string');
  return [code, filename, (origin?.lineOffset ?? 0) | 0, (origin?.columnOffset ?? 0) | 0];
}

export function cachedSourceOf(source: unknown, info: ScriptInfo | undefined): Transferable[] {
  const cache = info?.cachedData;
  if (cache && !(cache instanceof ExternalCopy)) {
    throw new TypeError('`cachedData` must be an ExternalCopy[ArrayBuffer]');
  }
  const code = cache && new CompiledCode(new Uint8Array(cache.copy()));
  return [
    code && { kind: 'code', code },
    info?.produceCachedData === true,
    ...sourceOf(source, info),
  ];
}

/** @internal Its types would bring Node's into the package's declarations. */
export function madeBy(guest: Guest, completion: Completion): Made {
  if ('thrown' in completion) HOST.resultOf(completion);
  const transferable = 'value' in completion ? completion.value : undefined;
  expect(!isPrimitive(transferable) && transferable.kind === 'copy');
  const [handle, ...others] = transferable.serialized.nested;
  expect(handle?.kind === 'reference' && others.length === 0);
  expect(handle.target instanceof GuestTarget && handle.target.guest === guest);
  const facts = Object(HOST.unpack(transferable)) as Record<string, unknown>;
  // The copy's own hold on it becomes the Resource's.
  expect(facts.wrapper instanceof Reference);
  facts.wrapper.release();
  return [handle.target, facts];
}

/** The fields that a compiled script or module has, if it was given or asked for a cache. */
export function cacheFieldsOf({ rejected, cache }: Record<string, unknown>): object {
  return {
    ...(typeof rejected === 'boolean' && { cachedDataRejected: rejected }),
    ...(cache instanceof Uint8Array && { cachedData: new ExternalCopy(cache.slice().buffer) }),
  };
}

/** One handle's hold on something in a guest. */
export class Resource {
  #target: GuestTarget | undefined;

  constructor(
    target: GuestTarget,
    readonly releasedMessage: string,
  ) {
    this.#target = target;
  }

  get target(): GuestTarget {
    if (!this.#target) throw new Error(this.releasedMessage);
    return this.#target;
  }

  /** As an argument for an operation on `other`. */
  handleFor(other: Resource, mismatch: string): Handle {
    if (this.target.guest !== other.target.guest) throw new Error(mismatch);
    return { kind: 'reference', target: this.target };
  }

  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- programs for isolated-vm expect it
  perform(mode: Mode, prepare: () => Operation): any {
    return HOST.perform(mode, () => [this.target, prepare()]);
  }

  /** Returns whether it was held. */
  release(): boolean {
    const target = this.#target;
    this.#target = undefined;
    target?.release();
    return target !== undefined;
  }
}

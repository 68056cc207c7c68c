// Making isolates, for the host and for a guest that has been given the library.
import { now } from '../base/clock';
import {
  BaseIsolate,
  DEFAULT_MB,
  type IsolateConfig,
  configOf,
} from '../protocol/isolated-vm/isolate';
import { expect } from '../protocol/isolated-vm/peer';
import { Received } from '../protocol/isolated-vm/reference';
import { scriptsOf } from '../protocol/isolated-vm/resource';
import {
  type Handle,
  type Operation,
  type ResourceHandle,
  handleOf,
  isPrimitive,
} from '../protocol/isolated-vm/transferable';
import { Guest, type GuestOptions } from './guest';
import { inspecting } from './guest-domain';
import { HOST } from './host-realm';
import { IsolateTarget, NO_INSPECTOR } from './isolate-target';
import { createSnapshot, startFrom } from './snapshot';

const ENGINE_MB = 8;
const MAX_MB = 4096;

const bytesFor = (memoryLimit: number): number =>
  Math.min(Math.ceil(memoryLimit) + ENGINE_MB, MAX_MB) * 2 ** 20;

function start(
  { snapshot, importer, inspector }: Omit<IsolateConfig, 'memoryLimit' | 'onUnhandledRejection'>,
  bytes: number,
  options: GuestOptions,
): ResourceHandle {
  const { isolate } = snapshot ? startFrom(snapshot, bytes, options) : new Guest(bytes, options);
  isolate.importer = importer;
  isolate.hasInspector = inspector;
  isolate.hasSnapshot = snapshot !== undefined;
  return { kind: 'isolate', target: isolate, facts: [] };
}

/** For a guest's `new Isolate` and `createSnapshot`. The arguments are hostile. */
function make(maker: Guest, { name, args }: Operation, deadline: number): Handle {
  const most = maker.link.family.admit();
  const options = { maker: maker.link, timeout: deadline - now() };
  if (name === 'createSnapshot') return createSnapshot(args, [most], options);
  const [memoryLimit, snapshot, handler, importer] = args;
  expect(typeof memoryLimit === 'number' && memoryLimit >= 8);
  expect(snapshot === undefined || (!isPrimitive(snapshot) && snapshot.kind === 'external'));
  expect(handler === undefined || (!isPrimitive(handler) && handler.kind === 'callback'));
  expect(importer === undefined || (!isPrimitive(importer) && importer.kind === 'reference'));
  const onUnhandledRejection = handler && maker.rejectionHandler(handler.target);
  const bytes = Math.min(bytesFor(memoryLimit), most);
  return start({ snapshot, importer, inspector: false }, bytes, {
    ...options,
    onUnhandledRejection,
  });
}

Guest.make = make;

function create(options: unknown): ResourceHandle {
  const received = Received.contentOf(options);
  if (received) return received as ResourceHandle;
  const config = configOf(HOST, options);
  const onUnhandledRejection = config.onUnhandledRejection as GuestOptions['onUnhandledRejection'];
  return start(config, bytesFor(config.memoryLimit), {
    onUnhandledRejection,
    given: options ?? undefined,
  });
}

function living(isolate: Isolate): IsolateTarget {
  if (isolate.isDisposed) throw new Error('Isolate is disposed');
  const { target } = handleOf(isolate) as ResourceHandle;
  expect(target instanceof IsolateTarget);
  return target;
}

function titleOf(title: unknown): string {
  if (typeof title !== 'string') throw new TypeError('The title must be a string');
  return title;
}

/** A V8 Isolate in its own memory-protection domain. DONKY_ISOLATION chooses the backend. */
export class Isolate extends BaseIsolate {
  constructor(options?: unknown) {
    super(HOST, create(options));
    Object.freeze(this);
  }

  static createSnapshot(scripts: unknown, warmUp?: unknown): unknown {
    const limits = [bytesFor(DEFAULT_MB), bytesFor(MAX_MB)];
    return HOST.unpack(createSnapshot(scriptsOf(scripts, warmUp), limits, {}));
  }

  createInspectorSession(): object {
    const { hasInspector, home } = living(this);
    if (!hasInspector) throw new Error(NO_INSPECTOR.thrown.message);
    return new (inspecting().InspectorSession)(home.link.debuggee);
  }

  startCpuProfiler(title: unknown): boolean {
    inspecting().startProfile(living(this).home.link.debuggee, titleOf(title));
    return true;
  }

  stopCpuProfiler(title: unknown): Promise<object[]> {
    return inspecting().stopProfile(living(this).home.link.debuggee, titleOf(title));
  }
}

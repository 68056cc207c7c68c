// One tenant's handles, from its start or a reset until the next reset or its end. protocol/handles.ts
// has the rules, and docs/handles.md what users see of them.
import { setImmediate } from 'node:timers';
import type { Account } from '../channel/account';
import type { CallConfig, Result } from '../channel/call';
import type { Channel } from '../channel/channel';
import type { Response } from '../protocol/handles';
import { RequestKind } from '../protocol/schema';
import type { CallOptions } from '../tenant/options';
import { encode } from '../values/encode';
import { Budget } from './budget';
import { Exports, type SavedExports } from './exports';
import { Imports } from './imports';

/** What handles need of their tenant. They keep it alive. */
export interface Owner {
  readonly channel: Channel;
  /** The count in `stats()`. */
  calls: number;
  configOf(options?: CallOptions): CallConfig;
}

/** A copy, so that fake timers which are installed later miss it. */
const soon = setImmediate;

export class Handles {
  /** For the calls to the script's functions that have yet to finish. */
  readonly calls: Budget;
  readonly exports: Exports;
  readonly imports: Imports;
  /** Once it is closed: what has happened to the tenant. */
  end: string | undefined;
  readonly report: (error: unknown) => void;
  /** The host has something for the next exchange. */
  #hasNews = false;
  #scheduled = false;

  constructor(
    readonly owner: Owner,
    host: { readonly account: Account; report(result: Result): void },
    saved: SavedExports,
  ) {
    const { account } = host;
    this.calls = new Budget(account, account.limit, 'too many unfinished calls to its functions');
    const excess = 'too many handles. Dispose of those that are no longer needed.';
    const budget = new Budget(account, account.limit / 2, excess, () => {
      this.imports.makeRoom();
      this.#askForExchange();
    });
    this.exports = new Exports(budget, saved, this.#askForExchange);
    this.imports = new Imports(budget, this.#askForExchange);
    this.report = (error) => {
      host.report({ error });
    };
  }

  /** For `Service.handle`. The arguments are hostile. */
  exchange([forgotten, pressed, audits]: unknown[]): Response {
    const { exports, imports } = this;
    for (const ticket of Array.isArray(forgotten) ? (forgotten as unknown[]) : []) {
      // A sparse array can have billions of holes.
      if (typeof ticket !== 'number') break;
      exports.remove(ticket);
    }
    if (pressed) imports.makeRoom(true);
    this.#hasNews = false;
    return [imports.takeReleased(), exports.takeDoubtful(), audits ? imports.tickets() : undefined];
  }

  close(end: string): void {
    this.end = end;
    this.exports.clear();
    this.imports.clear();
  }

  /** A busy tenant makes one by itself before long, and an idle one would not. */
  readonly #askForExchange = (): void => {
    this.#hasNews = true;
    if (this.#scheduled || this.end) return;
    this.#scheduled = true;
    soon(() => {
      this.#scheduled = false;
      if (!this.#hasNews || this.end) return;
      const request = { kind: RequestKind.useHandle, argument: 0, message: encode('exchange', []) };
      try {
        this.owner.channel.notify(request, this.owner.configOf());
      } catch {
        // It is being saved, and the news can wait for its next exchange.
      }
    });
  };
}

// Which version of a site serves. It has the last one that loaded, and perhaps a newer one from the
// folder, which takes over only once it has loaded too. The two start their instances independently, so
// a newer one that is stuck or broken holds nothing up.
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../base/clock';
import { inSlices } from '../base/slices';
import type { SiteConfig } from './config';
import { Release, type ReleaseSite } from './release';
import { isSite } from './version';

/** A site whose folder, entry or settings have gone serves as before for this long. */
const GRACE_MS = 5000;
/** A newer version takes over from one that serves only when its files have been left alone this long. */
const SETTLE_MS = 200;
/** The request that finds a change to a running site waits at most this long for the newer version. */
export const HOLD_MS = 100;
/** The same for a site that is not running, beyond three times as long as it took to load before. */
const REREAD_MS = 1000;
/** Without this limit, a tenant could keep a right that it has lost by failing to load without it. */
const WITHDRAWAL_MS = 600_000;

export interface DeploymentSite extends ReleaseSite {
  /** Whether an instance is ready. */
  readonly live: boolean;
  /** For when `config` may have changed. */
  updateLimits(): void;
  /** It gets each start, and runs what waits once that is over. */
  track(start: ReturnType<Release['start']>): Promise<void>;
  advance(): void;
}

export class Deployment {
  /** The last that has loaded. */
  #good: Release | undefined;
  /** What the folder has held since then. It is loading, has failed, or waits for a request. */
  #next: Release | undefined;
  /** Whether the folder was seen to differ from the good one. */
  #changed = false;
  #missingSince: number | undefined;
  /** By `Date.now()`, since when the folder has denied the good one something that it has. */
  #withdrawnAt: number | undefined;
  #fallback: NodeJS.Timeout | undefined;
  #closed = false;
  /** Set once the folder has been no site for too long. */
  gone = false;

  constructor(private readonly site: DeploymentSite) {}

  get config(): Required<SiteConfig> | undefined {
    return (this.#good ?? this.#next)?.source?.config;
  }

  get releases(): Release[] {
    return [this.#good, this.#next].filter((release) => release !== undefined);
  }

  /** Whether a newer version is on its first try. */
  get deploying(): boolean {
    return this.#next?.startingSince !== undefined && this.#next.failures === 0;
  }

  /** Whether forgetting it would lose nothing. */
  get unused(): boolean {
    const kept = this.#good?.version.restorable === true;
    return !kept && !this.releases.some(({ running, failing }) => running || failing);
  }

  /** Looks at the folder, and begins to load what is new if the site is live. It yields between short steps. */
  *check(): Generator<undefined, void> {
    const newest = this.#next ?? this.#good;
    const changed = !newest || (yield* newest.version.compare()) || newest.version.missHasCome();
    if (this.#closed || newest !== (this.#next ?? this.#good)) return;
    this.#enforceWithdrawal();
    if (changed) this.#renew(true);
    else if (!this.#next) this.#setChanged(false);
    if (this.site.live && this.#next) this.#startNext();
  }

  /** For a site that has requests and no room. Returns whether an instance is on its way. */
  grow(): boolean {
    if (this.site.live) return this.#startGood();
    if (this.#good?.saved && this.#startGood()) return true;
    if (this.#good?.startingSince !== undefined) return true;
    // Some changes show only when the folder is read again, such as one to a package's `exports`.
    if (this.#good && !this.#changed && !this.#next) this.#renew(false);
    const loading = this.#startNext();
    if (!this.#good?.version.restorable) return loading;
    const left = this.#holdLeftMs();
    if (left <= 0) return this.#startGood() || loading;
    this.#fallback ??= setTimeout(() => {
      this.#fallback = undefined;
      this.site.advance();
    }, left + 1).unref();
    return true;
  }

  close(): void {
    this.#closed = true;
    this.#dropAll();
  }

  #dropAll(): void {
    const { releases } = this;
    this.#good = this.#next = undefined;
    for (const release of releases) release.close();
  }

  /** How much longer the requests may wait for the newer version, before the good one is started. */
  #holdLeftMs(): number {
    const since = this.deploying ? this.#next?.startingSince : undefined;
    const holdMs = REREAD_MS + 3 * (this.#good?.loadMs ?? 0);
    return since === undefined ? 0 : since + holdMs - now();
  }

  #setChanged(changed: boolean): void {
    this.#changed = changed;
    if (this.#good) this.#good.version.outdated = changed;
    if (!changed) this.#missingSince = this.#withdrawnAt = undefined;
  }

  #enforceWithdrawal(): void {
    const good = this.#good;
    if (!good) return;
    const withdrawn = this.#next?.version.withdrawsFrom(good.version);
    if (withdrawn) this.#withdrawnAt ??= Date.now();
    else if (withdrawn === false) this.#withdrawnAt = undefined;
    if (Date.now() < (this.#withdrawnAt ?? Infinity) + WITHDRAWAL_MS) return;
    this.#good = undefined;
    good.close();
  }

  /** Makes the folder the newer version, unless something is missing from it. */
  #renew(changed: boolean): void {
    const old = this.#next;
    const present = isSite(this.site.path);
    const lacking = !present || this.#good?.version.lacksSettings() === true;
    this.#missingSince = lacking ? (this.#missingSince ?? now()) : undefined;
    const waits = this.#good !== undefined && now() < (this.#missingSince ?? -Infinity) + GRACE_MS;
    this.#setChanged(changed || lacking);
    this.#next = present && !waits ? new Release(this.site) : undefined;
    this.gone = !present && !waits;
    if (this.gone) this.#dropAll();
    old?.close();
  }

  #startGood(): boolean {
    const good = this.#good;
    if (!good || now() < good.retryAt) return false;
    // It would load a mixture of what it has kept and what is in the folder now.
    if (this.#changed && !good.saved && !good.version.restorable) return false;
    if (good.startingSince === undefined) void this.site.track(good.start());
    return true;
  }

  /** Returns whether it is loading. */
  #startNext(): boolean {
    const old = this.#next;
    if (!old || now() < old.retryAt) return false;
    if (old.startingSince !== undefined) return true;
    // What it lacked may have come, so each try reads the folder for itself.
    const next = (this.#next = old.failures > 0 ? new Release(this.site, old.failures) : old);
    if (next !== old) old.close();
    const start = next.start({
      onRead: this.site.updateLimits.bind(this.site),
      onLoaded: this.#settle.bind(this, next),
      onReady: this.#promote.bind(this, next),
    });
    void this.site.track(start);
    return true;
  }

  /** A deploy that is still writing may have left a mixture of two versions that happens to load. */
  async #settle(next: Release): Promise<void> {
    if (!this.#good) return;
    const youngMs = Math.min(next.version.writtenAt + SETTLE_MS - Date.now(), SETTLE_MS);
    if (youngMs > 0 && this.site.live) await sleep(youngMs);
    if (!(await inSlices(next.version.compare())) || next.closed) return;
    this.#renew(true);
    if (this.site.live) this.#startNext();
  }

  #promote(next: Release): void {
    if (next !== this.#next) return;
    const old = this.#good;
    [this.#good, this.#next] = [next, undefined];
    this.#setChanged(false);
    clearTimeout(this.#fallback);
    this.#fallback = undefined;
    next.version.finishLoading();
    this.site.updateLimits();
    old?.close();
  }
}

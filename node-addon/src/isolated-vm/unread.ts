// What a guest's promise settles with goes to whoever counts it in one of the host's promise jobs. None
// runs during a synchronous operation, in which a guest can settle any number, so this counts them till then.
import type { Account } from '../channel/account';

const unread = new Map<Account, number>();
let depth = 0;
let scheduled = false;

function releaseAll(): void {
  for (const [account, bytes] of unread) account.release(bytes);
  unread.clear();
}

export function chargeUnread(account: Account, bytes: number): void {
  account.charge(bytes);
  unread.set(account, (unread.get(account) ?? 0) + bytes);
  if (scheduled) return;
  scheduled = true;
  queueMicrotask(() => {
    scheduled = false;
    releaseAll();
  });
}

/** For a synchronous operation. After the outermost, it is the program that keeps the jobs waiting. */
export function withoutJobs<T>(operation: () => T): T {
  depth++;
  try {
    return operation();
  } finally {
    if (--depth === 0 && unread.size > 0) releaseAll();
  }
}

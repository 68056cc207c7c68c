// There are more domains than protection keys, so the keys are a cache. A
// resident domain holds a key slot, and every other domain is stashed.
// KeyPolicy decides which is which. This class makes threads wait for its
// decisions, and carries them out. Mappings are scarce too, and a second cache
// shares those out in the same way, by weight.
//
// A thread is in a domain only while the domain's own code runs, never during a
// call that the domain makes. A thread that waits for a slot therefore holds
// none, and nested calls cannot deadlock.
//
// While nobody waits, entering a resident domain takes no lock: the count of
// its users is in an atomic of its own. Whoever takes the lock first moves
// those counts into the policy, so that they stand still. The lock is never
// held while pages or keys change, which can take milliseconds.
#ifndef DONKY_BACKENDS_IN_PROCESS_KEY_CACHE_H_
#define DONKY_BACKENDS_IN_PROCESS_KEY_CACHE_H_

#include "donky-core/backends/in-process/key-policy.h"
#include "donky-core/monitor/mutex.h"

namespace donky {

class KeyCache : Immovable {
 public:
  // A key group, or for the cache of mappings a domain.
  class Client : KeyPolicy::Entry {
   public:
    explicit Client(size_t weight = 1) : Entry{weight} {}
    virtual ~Client() = default;

    // Returns false if too few keys are free.
    virtual bool TakeKeys() = 0;
    // Makes it inaccessible, and then frees its keys.
    virtual void Stash() = 0;
    // Asks the threads in it to leave soon. Called under the cache's lock.
    virtual void Preempt() = 0;

    using Entry::pinned;
    std::atomic<uint64_t> evictions = 0;

   private:
    friend class KeyCache;
    static constexpr int kNeedsLock = -1;

    bool AddUsersWithoutLock(int count) {
      int before = unlocked_users_.load(std::memory_order_relaxed);
      while (before != kNeedsLock &&
             !unlocked_users_.compare_exchange_weak(before, before + count)) {
      }
      return before != kNeedsLock;
    }

    std::atomic<int> unlocked_users_ = kNeedsLock;
    bool sealed_ = false;
    // It has outgrown its slot, and must be stashed before it is entered again.
    bool too_heavy_ = false;
    std::condition_variable changed_;
  };

  explicit KeyCache(size_t max_weight) : policy_(max_weight) {}

  // Enters `client`, and evicts others if need be. A thread that must wait does
  // so asleep, and adds the time to `waited`. Fails if no slot exists.
  bool Enter(Client* client, Nanos* waited) EXCLUDES(mutex_) {
    if (!client->AddUsersWithoutLock(1) && !EnterSlowly(client, waited)) {
      return false;
    }
    if (client->last_used != uses_) client->last_used = ++uses_;
    return true;
  }
  // Enters `client` only if it is resident, and never waits.
  bool EnterIfResident(Client* client) EXCLUDES(mutex_);
  void Leave(Client* client) EXCLUDES(mutex_) {
    if (!client->AddUsersWithoutLock(-1)) LeaveSlowly(client);
  }
  // If a resident client no longer fits, its threads are preempted, and it
  // waits for room as a stashed one does. Calls for one client come one at a
  // time.
  void Reweigh(Client* client, size_t weight) EXCLUDES(mutex_);
  // For a client that passes to another domain, which owes nothing for its
  // time.
  void Forgive(Client* client) EXCLUDES(mutex_);
  // From now on, `client` is stashed whenever no thread is in it. A client must
  // be sealed before it is destroyed.
  void Seal(Client* client) EXCLUDES(mutex_);

 private:
  using State = KeyPolicy::State;

  bool EnterSlowly(Client* client, Nanos* waited) EXCLUDES(mutex_);
  void LeaveSlowly(Client* client) EXCLUDES(mutex_);

  // After each taking of the lock, and before a caller gives it up for good.
  void CollectUsers() REQUIRES(mutex_);
  void ReleaseUsers() REQUIRES(mutex_);
  void WakeNext() REQUIRES(mutex_);

  // These give up the lock for a while.
  bool AwaitSlot(Client* client, Lock& lock) REQUIRES(mutex_);
  bool TakeSlot(Client* client) REQUIRES(mutex_);
  void Evict(Client* client) REQUIRES(mutex_);

  std::atomic<uint64_t> uses_ = 1;
  // It also guards the fields of each client that are not atomic.
  Mutex mutex_;
  KeyPolicy policy_ GUARDED_BY(mutex_);
};

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_KEY_CACHE_H_

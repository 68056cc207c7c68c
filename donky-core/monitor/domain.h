// A domain's life, and the pool of its contexts.
//
// Locks are taken in this order: the registry's, a domain's, a backend's. None
// is held while a domain, or any of the host's callbacks, runs.
#ifndef DONKY_MONITOR_DOMAIN_H_
#define DONKY_MONITOR_DOMAIN_H_

#include <condition_variable>
#include <string>

#include "donky-core/filter/files.h"
#include "donky-core/filter/filter.h"
#include "donky-core/monitor/arena.h"
#include "donky-core/monitor/callbacks.h"
#include "donky-core/monitor/context.h"
#include "donky-core/monitor/memory.h"

namespace donky {

// What a domain that the host created shares with all its descendants.
struct Family {
  std::shared_ptr<Account> memory;
  std::shared_ptr<Account> objects;
};

struct DomainConfig {
  const BackendType* type;
  std::shared_ptr<const Image> image;
  std::string helper_directory;
  // With the defaults filled in, and none of the pointers to data.
  donky_domain_options options;
  // Empty for a child of the host.
  Family family;
  // A descendant's memory limit, out of the family's.
  Reservation share;
};

class Domain : public std::enable_shared_from_this<Domain>, Immovable {
 public:
  Domain(donky_id id, DomainConfig config);
  ~Domain();

  donky_id id() const { return id_; }
  const DomainConfig& config() const { return config_; }
  bool alive() const { return !IsRaised(ended_); }
  bool sealed() const { return IsRaised(sealed_); }
  donky_stats stats() const;

  bool Start(uint64_t timeout_ns, donky_error* error);
  // Stops it for good. Registry::End() also takes away its rights.
  void Halt(const donky_error& reason);
  // Ends an idle domain that has been killed from outside. A busy one finds
  // out.
  void EndIfLost();
  void AwaitCallbacks() const { callbacks_.Await(); }

  // In domain-contexts.cc. `budget` bounds the wait.
  Context* Acquire(const CallBudget& budget, donky_error* error);
  void Release(Context* context);
  // For its own threads, under `idle_cpu_ns`. If they may, it brings `until`
  // forward to when they must ask again. If not, the next call wakes them.
  bool MayRunThreads(Nanos* until);

  // In domain-checkpoint.cc.
  bool Checkpoint(donky_error* error);
  bool Reset(donky_error* error);

  void Pin(bool pinned);
  // For a domain that the host no longer controls.
  void Seal();
  void Signal(uint64_t signals);
  // Brings every context back to the monitor, to look at what has changed.
  void Interrupt();
  void SetFilter(std::shared_ptr<const Filter> filter);
  std::shared_ptr<const Filter> filter() const;

  // The domain's views of regions, for the registry. A domain whose view cannot
  // be changed is halted. Show() returns whether the region is attached.
  bool Attach(donky_id region, uintptr_t at, size_t size, uintptr_t* address,
              donky_error* error);
  bool Show(donky_id region, int fd, unsigned rights);
  bool Detach(donky_id region, bool by_domain);
  donky_id RegionAt(uintptr_t address) const;

 private:
  friend class Context;
  struct Snapshot;

  // All that ending or resetting the domain frees, last member first.
  struct Instance {
    Instance(Range arena, std::shared_ptr<Account> account, bool in_host)
        : memory(arena, std::move(account), in_host) {}

    std::vector<std::unique_ptr<Context>> contexts;
    // Waiting for calls, the next one last; and those whose threads have
    // exited.
    std::vector<Context*> idle;
    std::vector<Context*> finished;
    // Whether a context that `serving_` counts is still on its way.
    bool growing = false;
    uint64_t last_wake = 0;
    // If it was loaded from the present checkpoint, its record at that time.
    std::vector<AddressSpace::Region> loaded;
    Files files;
    Memory memory;
  };

  // For starting the domain or a context, which must not go on for ever.
  static uint64_t StartingTime(uint64_t timeout_ns) {
    return timeout_ns != 0 ? timeout_ns : 60 * kSecond;
  }

  // These need the mutex.
  bool Launch(donky_error* error);
  Context* Finish(donky_error* error);
  Context* AddContext(uintptr_t address, donky_error* error);
  Context* Load(donky_error* error);
  Context* Load(const Snapshot& snapshot, donky_error* error);
  Context* Rewind();
  void Admit();
  void Hold(Context* context);
  Context* HeldHere() const;
  bool IsIdle() const {
    return instance_->idle.size() + (instance_->growing ? 1 : 0) == serving_;
  }
  void EndIdleSpell();
  bool CheckQuiet(donky_error* error) const;
  void HaltLocked(const donky_error& reason);
  void Retire();
  void WakeAll(bool interrupt);
  bool Shown(bool succeeded);
  [[gnu::cold]] bool FailEndedEarlier(donky_error* error) const;

  bool Boot(Context* context, uint16_t kind, uint64_t timeout_ns,
            uint64_t blocked_signals, donky_error* error);
  bool Grow(Context* context, donky_error* error);
  int64_t StartThread(const donky_words& words, uint64_t blocked);
  void RunThread(Context* context);
  bool Dump(Context* context, const AddressSpace::Region& region,
            Snapshot* snapshot, donky_error* error);

  const donky_id id_;
  DomainConfig config_;
  const std::shared_ptr<Account> account_;

  mutable std::mutex mutex_;
  std::condition_variable context_freed_;
  std::condition_variable nothing_held_;
  std::unique_ptr<Arena> arena_;
  Layout layout_;
  // Stays for as long as a context is held.
  std::unique_ptr<Instance> instance_;
  std::shared_ptr<const Snapshot> snapshot_;
  std::shared_ptr<const Filter> filter_;
  size_t held_ = 0;
  bool pinned_ = false;
  // The CPU clock when the domain was first seen idle since its latest call.
  std::optional<Nanos> idle_since_;
  Nanos next_idle_check_ = 0;
  bool threads_paused_ = false;
  // How many checkpoints are waiting for its threads to end.
  int awaiting_threads_ = 0;
  // Written once, before `ended_`.
  donky_error end_reason_{};
  // Of instances that have gone.
  Nanos earlier_cpu_ = 0;
  uint64_t earlier_evictions_ = 0;

  Callbacks callbacks_;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> sealed_ = false;
  // While a reset waits for the threads that it has stopped.
  std::atomic<bool> resetting_ = false;
  // How many contexts serve calls.
  std::atomic<size_t> serving_ = 0;
  std::atomic<uint64_t> finished_threads_ = 0;
  std::atomic<uint64_t> caught_signals_ = 0;
  std::atomic<uint64_t> pending_signals_ = 0;
  std::atomic<uint64_t> syscalls_ = 0;
  std::atomic<uint64_t> denied_syscalls_ = 0;
};

}  // namespace donky

#endif  // DONKY_MONITOR_DOMAIN_H_

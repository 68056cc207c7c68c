// A domain's life, and the pool of its contexts.
//
// Locks are taken in this order:
//
//   a base image's, which is held while the domain that it is made from starts
//   Registry::mutex_
//     Domain::mutex_
//       Waits::mutex_, Context::sleep_mutex_, Descriptors::mutex_
//         Process::mutex_, TemplateLink::mutex_, RunawayWatch::mutex_;
//         or KeyCache::mutex_, KeyGroup::mutex_,
//         InProcess::runners_mutex_, and then the
//         watchdog's; or the spare arenas'; or Keyring::mutex_
//
// None of the others is held while a domain, or any of the host's callbacks,
// runs.
#ifndef DONKY_MONITOR_DOMAIN_H_
#define DONKY_MONITOR_DOMAIN_H_

#include <string>

#include "donky-core/monitor/arena.h"
#include "donky-core/monitor/context.h"
#include "donky-core/monitor/snapshot.h"
#include "donky-core/monitor/spare-arenas.h"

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
  std::string key_group;
  // With the defaults filled in, and none of the pointers to data.
  donky_domain_options options;
  // Empty for a child of the host.
  Family family;
  // A descendant's memory limit, out of the family's.
  Reservation share;

  // With no host, no filter, no doorbell and no key group.
  static DomainConfig Plain(const DomainKind& kind);

  DomainKind kind() const {
    return {type,
            image,
            options.memory_limit,
            options.address_space,
            options.argument,
            options.code_key,
            options.public_image};
  }
  bool reuses_arenas() const {
    return options.base_image && type->rewind != nullptr;
  }
  // Whether a domain that has started as Plain() can be given these options.
  bool fits_standby() const {
    return reuses_arenas() && key_group.empty() && options.max_callers == 1 &&
           options.max_objects == 0;
  }
};

class Domain : public std::enable_shared_from_this<Domain>, Immovable {
 public:
  Domain(donky_id id, DomainConfig config);
  ~Domain();

  donky_id id() const { return id_; }
  const DomainConfig& config() const { return config_; }
  bool alive() const { return !IsRaised(ended_); }
  bool sealed() const { return IsRaised(sealed_); }
  // While a reset waits for the threads that it has stopped.
  bool resetting() const { return IsRaised(resetting_); }
  // Only once it has ended.
  const donky_error& end_reason() const { return end_reason_; }
  donky_stats stats() const;
  size_t memory() const { return alive() ? account_->used() : 0; }
  size_t footprint() const;
  void* shared_area() const;
  void CloseSharedArea();

  // Whether its contexts may go on running.
  bool CheckRunning(donky_error* error) const {
    if (!alive()) return FailAs(error, end_reason_);
    return !resetting() || FailResetting(error);
  }
  [[gnu::cold]] static bool FailResetting(donky_error* error);
  [[gnu::cold]] bool FailEndedEarlier(donky_error* error) const;

  bool Start(uint64_t timeout_ns, donky_error* error);
  // Stops it for good. Registry::End() also takes away its rights.
  void Halt(const donky_error& reason);
  // Ends a domain that has been killed from outside, unless a thread is running
  // it and will find out.
  void EndIfLost();
  void AwaitCallbacks() const { shared_.callbacks.Await(); }

  // In domain-contexts.cc. `budget` bounds the wait.
  Context* Acquire(const CallBudget& budget, donky_error* error);
  void Release(Context* context);
  // See donky_call_start().
  bool StartCall(uint32_t entry, const donky_words& words, const void* data,
                 size_t size, donky_error* error);
  donky_call_state PollCall();
  Context* AdoptCall();

  // In domain-threads.cc. For its own threads, under `idle_cpu_ns`. If they may
  // run, it brings `until` forward to when they must ask again. If not, the
  // next call wakes them.
  bool MayRunThreads(Nanos* until);
  // The system calls that concern more than the context that makes them. See
  // abi.h.
  int64_t StartThread(const donky_words& words, uint64_t blocked);
  int64_t WakeWaiters(uintptr_t address, uint64_t place, uint64_t count);
  bool SignalThread(uint64_t thread, uint64_t signals, const Context* sender);

  // Memory::Serve(). If it fails, the domain has stopped.
  bool ChangeMemory(uint32_t number, const donky_words& in, int64_t* result,
                    donky_error* error);

  // In domain-checkpoint.cc.
  bool Checkpoint(donky_error* error);
  bool Reset(donky_error* error);
  std::shared_ptr<const Snapshot> TakeSnapshot(donky_error* error);
  // In place of Start(). The snapshot is of this domain's kind.
  bool StartFrom(const std::shared_ptr<const Snapshot>& snapshot,
                 bool as_checkpoint, uint64_t timeout_ns, donky_error* error);

  // In domain-reuse.cc. StartIn() is in place of Start(). BecomeSpare() is for
  // a domain that has only started, and makes its arena a spare once it has
  // ended.
  bool StartIn(SpareArena spare, uint64_t timeout_ns, donky_error* error);
  void BecomeSpare();
  // For a standby, before anyone else knows of it.
  void Adopt(DomainConfig config);

  void Pin(bool pinned);
  // For a domain that the host no longer controls.
  void Seal();
  void Signal(uint64_t signals);
  // Brings every context back to the monitor, to look at what has changed.
  void Interrupt();
  void SetFilter(std::shared_ptr<const SyscallFilter> filter);
  std::shared_ptr<const SyscallFilter> filter() const;

  // The domain's views of regions, for the registry. A domain whose view cannot
  // be changed is halted. Show() returns whether the region is attached.
  bool Attach(donky_id region, uintptr_t at, size_t size, uintptr_t* address,
              donky_error* error);
  bool Show(donky_id region, int fd, unsigned rights);
  bool Detach(donky_id region, bool by_domain);
  donky_id RegionAt(uintptr_t address) const;

 private:
  // All that ending or resetting the domain frees, last member first.
  struct Instance {
    Instance(Range arena, std::shared_ptr<Account> account, bool in_host)
        : memory(arena, std::move(account), in_host) {}

    std::vector<std::shared_ptr<Context>> contexts;
    // Waiting for calls, the next one last; and those whose threads have
    // exited.
    std::vector<Context*> idle;
    std::vector<Context*> finished;
    // Whether a context that `serving_` counts is still on its way.
    bool growing = false;

    // If it was loaded from the present checkpoint, its record at that time.
    std::vector<AddressSpace::Region> loaded;
    Descriptors descriptors;
    Memory memory;
  };

  // For starting the domain or a context, which must not go on for ever.
  static uint64_t StartingTime(uint64_t timeout_ns) {
    return timeout_ns != 0 ? timeout_ns : 60 * kSecond;
  }

  // How the first context of a domain with one caller is taken and given back
  // without the mutex. While the slot is open, the context is neither in `idle`
  // nor counted in `held_`, so whatever looks at those closes the slot first.
  // The next release under the mutex opens it again.
  enum class Slot : uint8_t { kClosed, kFree, kTaken };
  bool MoveSlot(Slot from, Slot to) {
    return slot_.compare_exchange_strong(from, to, std::memory_order_acq_rel);
  }
  void CloseSlot() REQUIRES(mutex_);

  Context* AcquireSlowly(const CallBudget& budget, donky_error* error);
  bool AwaitContext(Lock* lock, const CallBudget& budget, donky_error* error)
      REQUIRES(mutex_);
  bool TryTakeFirst();
  // Take() and GiveBack() keep the domain's record of a context, and Own() the
  // thread's. Hold() is Take() and Own().
  void Take(Context* context) REQUIRES(mutex_);
  void GiveBack(Context* context);
  static Context* Own(Context* context);
  void Hold(Context* context) REQUIRES(mutex_);
  Context* HeldHere() const;
  // Leaves the first context to its call, with no thread holding it.
  void DetachCall();
  void AbandonCall() REQUIRES(mutex_);

  bool Launch(donky_error* error, bool rewound = false) REQUIRES(mutex_);
  Context* Finish(donky_error* error) REQUIRES(mutex_);
  std::shared_ptr<Context> AddContext(uintptr_t address, donky_error* error)
      REQUIRES(mutex_);
  void FinishThread(Context* context) REQUIRES(mutex_);
  Context* Load(donky_error* error) REQUIRES(mutex_);
  Context* Load(const Snapshot& snapshot, donky_error* error) REQUIRES(mutex_);
  Context* Rewind() REQUIRES(mutex_);
  void Admit() REQUIRES(mutex_);
  bool IsIdle() REQUIRES(mutex_) {
    CloseSlot();
    return instance_->idle.size() + (instance_->growing ? 1 : 0) == serving_;
  }
  void ResumeThreads() REQUIRES(mutex_);
  bool CheckNoCall(donky_error* error) REQUIRES(mutex_);
  void HaltLocked(const donky_error& reason) REQUIRES(mutex_);
  void Retire() REQUIRES(mutex_);
  bool LeavesSpare() const REQUIRES(mutex_);
  void ReleaseArena(bool kept) REQUIRES(mutex_);
  void WakeAll(bool interrupt) REQUIRES(mutex_);
  bool AfterViewChange(bool succeeded) REQUIRES(mutex_);

  bool Boot(Context* context, const SavedState* from, uint64_t timeout_ns,
            donky_error* error);
  bool Grow(Context* context, donky_error* error);
  void RunThread(Context* context);
  std::shared_ptr<const Snapshot> Save(bool as_checkpoint, donky_error* error);
  bool Dump(Context* context, const AddressSpace::Region& region,
            Snapshot* snapshot, donky_error* error);

  const donky_id id_;
  DomainConfig config_;
  const std::shared_ptr<Account> account_;

  // Written once, by Start().
  Layout layout_;
  // It changes under the mutex, while no context is held. It outlives the
  // instance, because the host may be looking at its bridge.
  std::shared_ptr<Context> first_;
  // Written once, before `ended_`.
  donky_error end_reason_{};

  mutable Mutex mutex_;
  std::condition_variable context_freed_;
  std::condition_variable nothing_held_;
  std::unique_ptr<Arena> arena_ GUARDED_BY(mutex_);
  // For a spare arena, until the monitor stops waiting for it to come back.
  std::weak_ptr<const ArenaImage> arena_image_ GUARDED_BY(mutex_);
  Nanos created_ GUARDED_BY(mutex_) = Now();
  bool was_reloaded_ GUARDED_BY(mutex_) = false;
  // Both stay for as long as a context is held.
  std::unique_ptr<Instance> instance_ GUARDED_BY(mutex_);
  std::shared_ptr<Domain> self_ GUARDED_BY(mutex_);
  std::shared_ptr<const Snapshot> checkpoint_ GUARDED_BY(mutex_);
  std::shared_ptr<const SyscallFilter> filter_ GUARDED_BY(mutex_);
  size_t held_ GUARDED_BY(mutex_) = 0;
  // How many threads are waiting for a context, and how many checkpoints for
  // the domain's threads to end.
  int awaiting_context_ GUARDED_BY(mutex_) = 0;
  int awaiting_threads_ GUARDED_BY(mutex_) = 0;
  // Whether it ended with a detached call, which may yet be adopted.
  bool abandoned_ GUARDED_BY(mutex_) = false;
  bool shared_area_closed_ GUARDED_BY(mutex_) = false;
  bool pinned_ GUARDED_BY(mutex_) = false;
  // The CPU clock when the domain was first seen idle since its latest call.
  std::optional<Nanos> idle_since_ GUARDED_BY(mutex_);
  Nanos next_idle_check_ GUARDED_BY(mutex_) = 0;
  bool threads_paused_ GUARDED_BY(mutex_) = false;
  // Of instances that have gone.
  Nanos earlier_cpu_ GUARDED_BY(mutex_) = 0;
  // A backend's count may be partly an estimate, and go back. This never does.
  mutable Nanos reported_cpu_ GUARDED_BY(mutex_) = 0;
  uint64_t earlier_evictions_ GUARDED_BY(mutex_) = 0;

  SharedState shared_;
  std::atomic<Slot> slot_ = Slot::kClosed;
  // Whoever clears this has the first context, and its detached call.
  std::atomic<bool> detached_ = false;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> sealed_ = false;
  std::atomic<bool> resetting_ = false;
  // How many contexts serve calls.
  std::atomic<size_t> serving_ = 0;
};

}  // namespace donky

#endif  // DONKY_MONITOR_DOMAIN_H_

// Every live domain and region in the process, and the rights between them. It
// keeps each domain's views of regions in step with those rights.
#ifndef DONKY_MONITOR_REGISTRY_H_
#define DONKY_MONITOR_REGISTRY_H_

#include <optional>
#include <thread>

#include "donky-core/common/api-functions.h"
#include "donky-core/monitor/domain.h"
#include "donky-core/monitor/rights.h"

namespace donky {

// An `actor` is null for the host. No `error` is null.
class Registry : Immovable {
 public:
  static Registry& Get();

  // Fills in the defaults of `config`, and starts the domain, from `snapshot`
  // if there is one.
  std::shared_ptr<Domain> Create(
      Domain* actor, DomainConfig config,
      std::shared_ptr<const SyscallFilter> filter, uint64_t timeout_ns,
      donky_error* error, std::shared_ptr<const Snapshot> snapshot = nullptr);
  // Also ends the domains that it created.
  void End(Domain* domain, const donky_error& reason);

  // `time_left` is the caller's, or 0.
  bool Submit(Domain* actor, ApiFunction function, uint64_t time_left,
              donky_words* words, donky_error* error);
  bool Dcall(donky_id caller, donky_id callee, uint32_t entry,
             const CallBudget& left, donky_words* words, donky_error* error);
  // Interrupts the callees that have inherited it.
  void Cancel(const donky_cancellation* cancellation);
  bool CheckCall(donky_id caller, donky_id callee, uint32_t entry,
                 donky_error* error);

  // Null unless `actor` controls it.
  std::shared_ptr<Domain> FindControlled(donky_id actor, donky_id domain,
                                         donky_error* error);
  donky_id Lend(std::shared_ptr<const Image> image, donky_id domain,
                donky_error* error);

  // In registry-regions.cc. Whether an access that faulted would succeed now,
  // or after a thaw that this thread can wait for.
  enum class FaultKind : uint8_t { kAllowed, kFrozen, kDenied };
  FaultKind ClassifyFault(const Domain& domain, uintptr_t address,
                          donky_access access);
  // After a reset.
  void Reattach(Domain* domain, donky_id region, uintptr_t at);

 private:
  struct Entry {
    std::shared_ptr<Domain> domain;
    std::map<donky_id, std::shared_ptr<const Image>> images;
  };
  struct Region {
    Reservation descriptor;
    Reservation memory;
    UniqueFd file;
    size_t size = 0;
    std::set<donky_id> attached;
    std::thread::id freezer;
  };
  // It outlives a region that a domain frees.
  struct HostView {
    Reservation mapping;
    void* data = nullptr;
    size_t size = 0;
    unsigned rights = 0;
  };

  Registry() = default;

  static donky_id IdOf(const Domain* actor) {
    return actor != nullptr ? actor->id() : donky_id{DONKY_HOST};
  }
  static bool TakeObject(const Domain* actor, Reservation* reservation,
                         donky_error* error);
  static bool TakeMemory(const Domain* actor, size_t size,
                         Reservation* reservation, donky_error* error);
  bool CreateChild(Domain* actor, uint64_t time_left, donky_words* words,
                   donky_error* error);
  bool Control(donky_id actor, ApiFunction function, const donky_words& words,
               donky_error* error);

  bool ChangeRights(Domain* actor, ApiFunction function, donky_words* words,
                    donky_error* error) REQUIRES(mutex_);
  bool CreateRegion(Domain* actor, donky_words* words, donky_error* error)
      REQUIRES(mutex_);
  bool Attach(Domain* actor, donky_words* words, donky_error* error)
      REQUIRES(mutex_);
  bool AttachToHost(donky_id region, donky_words* words, donky_error* error)
      REQUIRES(mutex_);
  bool AttachToDomain(Domain* domain, donky_id region, uintptr_t at,
                      donky_words* words, donky_error* error) REQUIRES(mutex_);
  bool Detach(Domain* actor, donky_id region, donky_error* error)
      REQUIRES(mutex_);
  // The host's views follow only if there is a `host_limit`. The caller must
  // end the domains that this adds to `halted`.
  bool UpdateViews(std::optional<unsigned> host_limit,
                   std::vector<std::shared_ptr<Domain>>* halted,
                   donky_error* error) REQUIRES(mutex_);

  Mutex mutex_;
  Rights rights_ GUARDED_BY(mutex_);
  std::map<donky_id, Entry> domains_ GUARDED_BY(mutex_);
  std::map<donky_id, Region> regions_ GUARDED_BY(mutex_);
  std::map<donky_id, HostView> host_views_ GUARDED_BY(mutex_);
  std::multimap<const donky_cancellation*, Domain*> cancellable_
      GUARDED_BY(mutex_);
};

}  // namespace donky

#endif  // DONKY_MONITOR_REGISTRY_H_

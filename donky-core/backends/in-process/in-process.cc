#include "donky-core/backends/in-process/in-process.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "donky-core/backends/in-process/gate-runner.h"
#include "donky-core/backends/in-process/host-thread.h"
#include "donky-core/monitor/quota.h"

namespace donky {
namespace {

bool SetProtection(Range range, int prot, int seat) {
  return syscall(seat == kKeylessSeat ? SYS_mprotect : SYS_pkey_mprotect,
                 range.begin, range.size(), prot, seat) == 0;
}

bool Advise(Range range, int advice) {
  return syscall(SYS_madvise, range.begin, range.size(), advice) == 0;
}

// Linux merges neighbouring mappings only if they share an anon_vma, which they
// inherit from the mapping that they were split from. Touching a mapping while
// it is whole gives it one, so the kernel never has more mappings than
// AddressSpace has regions. Strict overcommit refuses, and loses only that.
bool ShareAnonVma(Range range) {
  if (!SetProtection(range, PROT_READ | PROT_WRITE, kKeylessSeat)) return true;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the monitor has just mapped it.
  *reinterpret_cast<volatile char*>(range.begin) = 0;
  return SetProtection(range, PROT_NONE, kKeylessSeat) &&
         Advise(range, MADV_DONTNEED);
}

// Without the advice, each child process that the host starts copies every page
// table, and a crash of the host dumps 120 GiB for each tenant.
bool MapInaccessible(const FileMapping& mapping, Backend::Source source) {
  const auto& [range, offset] = mapping;
  const int flags = (source.shared ? MAP_SHARED : MAP_PRIVATE) |
                    (source.fd < 0 ? MAP_ANONYMOUS : 0);
  return syscall(SYS_mmap, range.begin, range.size(), PROT_NONE,
                 flags | MAP_FIXED | MAP_NORESERVE, source.fd, offset) != -1 &&
         Advise(range, MADV_DONTFORK) && Advise(range, MADV_DONTDUMP);
}

// The bit of PKRU that denies all access. The next one denies writes.
uint32_t AccessBit(int key) { return 1U << (2 * key); }

// While it is stashed, its pages have no protection to keep up: all of it is
// restored from the record when it next runs.
class InProcess final : public Backend, Seating::Guest, GateRunner::Owner {
 public:
  InProcess(const Launch& launch, Seating* seating, bool keyed)
      : Guest(launch.space.max_regions(), keyed && launch.code_key),
        space_(launch.space),
        arena_(launch.space.arena()),
        mutex_(launch.mutex),
        entry_(launch.entry),
        seating_(seating),
        keyed_(keyed) {}

  // Stashing has less to do once the pages have gone.
  ~InProcess() override {
    syscall(SYS_mmap, arena_.begin, arena_.size(), PROT_NONE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
    seating_->Remove(this);
  }

  uintptr_t gate() const override {
    return reinterpret_cast<uintptr_t>(keyed_ ? donky_gate_exit_keyed
                                              : donky_gate_exit_plain);
  }

  Runner* AddRunner(const ContextLayout& layout, int bridge_fd, void* area,
                    donky_error* error) override {
    const FileMapping bridge{layout.bridge};
    if (!Map({&bridge, 1}, {bridge_fd, true}, PROT_READ | PROT_WRITE) ||
        !Protect(layout.signal_stack, PROT_READ | PROT_WRITE)) {
      FailErrno(error, errno, "map a context");
      return nullptr;
    }
    const std::scoped_lock lock(runners_mutex_);
    return runners_
        .emplace_back(std::make_unique<GateRunner>(static_cast<Owner*>(this),
                                                   entry_, layout, area))
        .get();
  }

  bool Map(std::span<const FileMapping> mappings, Source source,
           int prot) override {
    // ShareAnonVma() opens its range for a moment. With no key to deny it that,
    // a running domain would read zeros where it must fault.
    const bool share = source.fd < 0 && (keyed_ || runners_.empty());
    return std::ranges::all_of(mappings, [&](const FileMapping& mapping) {
      return MapInaccessible(mapping, source) &&
             (!share || ShareAnonVma(mapping.range)) &&
             (prot == PROT_NONE || Protect(mapping.range, prot));
    });
  }

  bool Protect(Range range, int prot) override {
    if (!seating_->Hold(this)) return true;
    const int failure = ProtectSeated(range, prot) ? 0 : errno;
    seating_->Release(this);
    errno = failure;
    return failure == 0;
  }

  bool Discard(Range range) override { return Advise(range, MADV_DONTNEED); }

  void Pin(bool pin) override { pinned = pin; }

  // A key keeps the host out already.
  void Seal() override {
    sealed = !keyed_;
    if (seating_->Hold(this)) seating_->Release(this);
  }

  void Halt() override {
    for (const auto& runner : runners_) runner->Halt();
  }

  Nanos CpuTime() const override {
    Nanos total = 0;
    for (const auto& runner : runners_) total += runner->CpuTime();
    return total;
  }

  uint64_t evictions() const override { return Guest::evictions; }

 private:
  bool Enter(Nanos* waited, donky_error* error) override {
    if ((keyed_ && PublicKey() < 0) || !seating_->Acquire(this, waited)) {
      return Fail(error, DONKY_LIMIT,
                  "the host has taken every protection key");
    }
    if (restored_) return true;
    const Nanos start = Now();
    const bool restored =
        Restore() || FailErrno(error, errno, "restore the domain's memory");
    *waited += Now() - start;
    if (!restored) Leave();
    return restored;
  }

  // Its own key, its code key and the public key for reading, and nothing else.
  uint32_t Rights(bool code_open) const override {
    if (!keyed_) return GATE_NO_KEY;
    uint32_t open = KeyBits(seat()) | AccessBit(PublicKey());
    if (paired) {
      open |= code_open ? KeyBits(second_seat()) : AccessBit(second_seat());
    }
    return ~open;
  }

  bool HasCodeKey() const override { return paired; }

  void Leave() override { seating_->Release(this); }

  bool Restore() {
    const std::scoped_lock lock(mutex_);
    restored_ = restored_ ||
                std::ranges::all_of(space_.Regions(arena_), [&](auto& region) {
                  return region.page.prot == PROT_NONE ||
                         ProtectSeated(region.range, region.page.prot);
                });
    return restored_;
  }

  // Inaccessible pages stay on key 0, so that they merge with their neighbours.
  bool ProtectSeated(Range range, int prot) const {
    if (paired && prot == (PROT_READ | PROT_WRITE | PROT_EXEC)) {
      return SetProtection(range, prot, second_seat());
    }
    return SetProtection(range, prot, keyed_ && prot == PROT_NONE ? 0 : seat());
  }

  void Stash() override {
    restored_ = false;
    // It splits no mapping, so the kernel has no reason to refuse. Going on
    // would give this domain's memory to the next one.
    if (!ProtectSeated(arena_, PROT_NONE)) {
      perror("donky: could not stash a domain");
      abort();
    }
  }

  void Preempt() override {
    const std::scoped_lock lock(runners_mutex_);
    for (const auto& runner : runners_) runner->Interrupt();
  }

  const AddressSpace& space_;
  const Range arena_;
  std::mutex& mutex_;
  const uintptr_t entry_;
  Seating* const seating_;
  const bool keyed_;
  std::atomic<bool> restored_ = false;
  // Changed under both mutexes, and read under either.
  std::mutex runners_mutex_;
  std::vector<std::unique_ptr<GateRunner>> runners_;
};

}  // namespace

std::unique_ptr<Backend> LaunchInProcess(const Launch& launch, Seating* seating,
                                         bool keyed, donky_error* error) {
  // After a reset, the arena still holds the last instance.
  if (!MapInaccessible({launch.space.arena()}, {}) ||
      !ShareAnonVma(launch.space.arena())) {
    FailErrno(error, errno, "prepare the domain's addresses");
    return nullptr;
  }
  return std::make_unique<InProcess>(launch, seating, keyed);
}

size_t MappingBudget() { return MaxMapCount() / 3; }

}  // namespace donky

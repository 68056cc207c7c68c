#include "donky-core/backends/in-process/in-process.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "donky-core/backends/in-process/host-thread.h"
#include "donky-core/backends/in-process/watchdog.h"

namespace donky {
namespace {

bool SetProtection(Range range, int prot, int seat) {
  return syscall(seat == kKeylessSeat ? SYS_mprotect : SYS_pkey_mprotect,
                 range.begin, range.size(), prot, seat) == 0;
}

bool Advise(Range range, int advice) {
  return syscall(SYS_madvise, range.begin, range.size(), advice) == 0;
}

bool MapFile(Range range, int flags, int fd, uint64_t offset) {
  return syscall(SYS_mmap, range.begin, range.size(), PROT_NONE,
                 flags | MAP_FIXED | MAP_NORESERVE, fd, offset) != -1;
}

// Linux merges neighbouring mappings only if they share an anon_vma, which they
// inherit from the mapping that they were split from. Touching the arena while
// it is whole gives it one, so the kernel never has more mappings than
// AddressSpace has regions. Strict overcommit refuses, and loses only that.
void ShareAnonVma(Range arena) {
  if (!SetProtection(arena, PROT_READ | PROT_WRITE, kKeylessSeat)) return;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): no domain lives there yet.
  *reinterpret_cast<volatile char*>(arena.begin) = 0;
  Stash(arena, kKeylessSeat);
  Advise(arena, MADV_DONTNEED);
}

// Its own key, the public key for reading, and nothing else.
uint32_t RightsOf(int key) {
  const uint32_t read_public = 1U << (2 * PublicKey());
  return ~(KeyBits(key) | read_public);
}

class InProcess final : public Backend {
 public:
  InProcess(const Launch& launch, Seating* seating, bool keyed)
      : space_(launch.space),
        seating_(seating),
        keyed_(keyed),
        guest_{.arena = launch.layout.arena,
               .weight = launch.space.max_regions()},
        context_{.ip = launch.layout.entry,
                 .sp = launch.layout.stack.end,
                 .bridge = launch.layout.bridge.begin,
                 .entry = launch.layout.entry} {}

  ~InProcess() override { seating_->Remove(&guest_); }

  uintptr_t gate() const override {
    return reinterpret_cast<uintptr_t>(keyed_ ? donky_gate_exit_keyed
                                              : donky_gate_exit_plain);
  }

  bool Unpark(Nanos* waited, donky_error* error) override {
    thread_ = CurrentThread(error);
    if (thread_ == nullptr) return false;
    const Seating::Result result = keyed_ && PublicKey() < 0
                                       ? Seating::Result::kNoSeatExists
                                       : seating_->Acquire(&guest_, waited);
    if (result == Seating::Result::kStillSeated) return true;
    if (result == Seating::Result::kNoSeatExists) {
      return Fail(error, DONKY_LIMIT,
                  "the host has taken every protection key");
    }
    if (keyed_) context_.pkru = RightsOf(guest_.seat);
    for (const auto& [range, prot] : space_.Accessible()) {
      if (Protect(range, prot)) continue;
      FailErrno(error, errno, "restore the domain's memory");
      Park();
      return false;
    }
    return true;
  }

  void Park() override { seating_->Release(&guest_); }

  // Inaccessible pages stay on key 0, so that they merge with their neighbours.
  bool Protect(Range range, int prot) override {
    return SetProtection(range, prot,
                         keyed_ && prot == PROT_NONE ? 0 : guest_.seat);
  }

  bool Discard(Range range) override { return Advise(range, MADV_DONTNEED); }

  bool SetThreadPointer(uintptr_t address) override {
    context_.fs = address;
    return true;
  }

  Stop Resume(Nanos deadline) override {
    SetDeadline(thread_, deadline);
    donky_gate_enter(thread_, &context_);
    thread_->deadline.store(kNever, std::memory_order_relaxed);
    return context_.stop;
  }

 private:
  const AddressSpace& space_;
  Seating* seating_;
  bool keyed_;
  Seating::Guest guest_;
  GateContext context_;
  GateThread* thread_ = nullptr;
};

}  // namespace

std::unique_ptr<Backend> LaunchInProcess(const Launch& launch, Seating* seating,
                                         bool keyed, donky_error* error) {
  const Layout& layout = launch.layout;
  ShareAnonVma(layout.arena);
  bool mapped = MapFile(layout.bridge, MAP_SHARED, launch.bridge_fd, 0);
  for (const auto& [range, offset] : layout.image) {
    mapped = mapped && MapFile(range, MAP_PRIVATE, launch.image_fd, offset);
  }
  // Otherwise each child process that the host starts copies every page table,
  // and a crash of the host dumps 120 GiB for each domain.
  if (!mapped || !Advise(layout.arena, MADV_DONTFORK) ||
      !Advise(layout.arena, MADV_DONTDUMP)) {
    FailErrno(error, errno, "map the image");
    return nullptr;
  }
  return std::make_unique<InProcess>(launch, seating, keyed);
}

void Stash(Range arena, int seat) {
  // It splits no mapping, so the kernel has no reason to refuse. Going on would
  // give this domain's memory to the next one.
  if (!SetProtection(arena, PROT_NONE, seat == kKeylessSeat ? seat : 0)) {
    perror("donky: could not stash a domain");
    abort();
  }
}

size_t MappingBudget() {
  size_t limit = 65530;
  std::ifstream("/proc/sys/vm/max_map_count") >> limit;
  return limit / 3;
}

}  // namespace donky

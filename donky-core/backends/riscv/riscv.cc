// The one backend of RISC-V. The host and the monitor run with the monitor bit,
// and their pages have a key that no domain gets.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "donky-core/backends/in-process/host-pages.h"
#include "donky-core/backends/in-process/in-process.h"
#include "donky-core/backends/riscv/runner.h"
#include "donky-core/monitor/quota.h"

namespace donky {
namespace riscv {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

// No domain is ever evicted, so all their mappings count against
// vm.max_map_count together, and Node aborts if it cannot have one. Those past
// the usual number have a quota of their own, so that domains which split their
// memory on purpose cannot starve the rest.
class MappingShare {
 public:
  // For the mappings that MappingQuota() has not counted.
  bool Resize(size_t count) {
    constexpr size_t kUsual = 256;
    static const auto& usual = *new Quota(MaxMapCount() / 16 * 5, "", "");
    static const auto& excess = *new Quota(MaxMapCount() / 16 * 4, "", "");
    const size_t first = std::min(count, kUsual);
    errno = ENOMEM;
    return (usual_.amount() == first || usual.Take(first, &usual_, nullptr)) &&
           (excess_.amount() == count - first ||
            excess.Take(count - first, &excess_, nullptr));
  }

 private:
  Reservation usual_;
  Reservation excess_;
};

class Keyed final : public Backend {
 public:
  explicit Keyed(const Launch& launch)
      : space_(launch.space), entry_(launch.entry), keys_(launch.code_key) {}

  // Pages that remain must not go to the next holder of their keys.
  ~Keyed() override {
    if (!MapInaccessible({space_.arena()}, {})) keys_.Abandon();
  }

  bool has_keys() const { return keys_.complete(); }

  // A domain yields by `ecall`.
  uintptr_t gate() const override { return 0; }

  Runner* AddRunner(const ContextLayout& layout, int bridge_fd, void* /*area*/,
                    donky_error* error) override {
    if (!MapInaccessible({layout.bridge}, {bridge_fd, true}) ||
        !Protect({layout.signal_stack.begin, layout.bridge.end}, kReadWrite)) {
      FailErrno(error, errno, "map a context");
      return nullptr;
    }
    runners_.push_back(std::make_unique<GateRunner>(&keys_, entry_, layout));
    runners_.back()->Admit(admitted_);
    return runners_.back().get();
  }

  bool Map(std::span<const FileMapping> mappings, Source source,
           int prot) override {
    return std::ranges::all_of(mappings, [&](const FileMapping& mapping) {
      const Range range = mapping.range;
      if (!MapInaccessible(mapping, source)) return false;
      if (source.shared)
        return SetProtection(range, prot, keys_.KeyOfView(range));
      keys_.ForgetViews(range);
      return (source.fd >= 0 || ShareAnonVma(range)) &&
             (prot == PROT_NONE || Protect(range, prot));
    });
  }

  bool Protect(Range range, int prot) override {
    const bool writable = (prot & PROT_WRITE) != 0;
    return mappings_.Resize(space_.regions() - space_.pieces()) &&
           (!huge_pages_ || writable || Advise(range, MADV_NOHUGEPAGE)) &&
           SetProtection(range, prot,
                         prot == PROT_NONE ? kHostKey : keys_.KeyFor(prot)) &&
           (!huge_pages_ || !writable || Advise(range, MADV_HUGEPAGE));
  }

  bool AllowHugePages() override { return huge_pages_ = true; }
  void SplitHugePage(Range page) override { Advise(page, MADV_COLD); }

  bool Discard(Range range) override { return Advise(range, MADV_DONTNEED); }

  void Admit(std::span<const uint32_t> numbers) override {
    admitted_ = {};
    // Only the kernel can reach the caches of other harts. It ignores the
    // addresses that the call is given.
    admitted_[SYS_riscv_flush_icache] = true;
    for (const uint32_t number : numbers) {
      if (number < admitted_.size()) admitted_[number] = true;
    }
    for (const auto& runner : runners_) runner->Admit(admitted_);
  }

  uint64_t CallsInPlace() const override {
    uint64_t total = 0;
    for (const auto& runner : runners_) total += runner->CallsInPlace();
    return total;
  }

  void Halt() override {
    for (const auto& runner : runners_) runner->Halt();
  }

  Nanos CpuTime() const override {
    Nanos total = 0;
    for (const auto& runner : runners_) total += runner->CpuTime();
    return total;
  }

 private:
  const AddressSpace& space_;
  const uintptr_t entry_;
  Keyring keys_;
  MappingShare mappings_;
  bool huge_pages_ = false;
  GateRunner::Admitted admitted_{};
  std::vector<std::unique_ptr<GateRunner>> runners_;
};

bool Check(const char* /*helper_directory*/, donky_error* error) {
  // A fork loses the watchdog's thread, so no deadline would hold.
  static std::atomic<pid_t> watched = 0;
  const pid_t process = getpid();
  if (watched != 0 && watched != process) {
    return Fail(error, DONKY_UNSUPPORTED,
                "a fork of a process that has used Donky cannot run domains");
  }
  if (HostThread::Current(error) == nullptr) return false;
  watched = process;
  return true;
}

std::unique_ptr<Backend> Start(const Launch& launch, donky_error* error) {
  auto backend = std::make_unique<Keyed>(launch);
  const FileMapping arena{launch.space.arena()};
  if (!backend->has_keys()) {
    Fail(error, DONKY_LIMIT, "every protection key is in use");
  } else if (!launch.rewound && !backend->Map({&arena, 1}, {}, PROT_NONE)) {
    FailErrno(error, errno, "prepare the domain's addresses");
  } else {
    return backend;
  }
  return nullptr;
}

}  // namespace
}  // namespace riscv

std::span<const BackendType> BackendTypes() {
  static constexpr BackendType kTypes[] = {
      {.name = "riscv",
       .in_host = true,
       .check = riscv::Check,
       .launch = riscv::Start,
       .has_code_key = [](const char*, donky_error*) { return true; },
       .rewind = RewindKeys}};
  return kTypes;
}

}  // namespace donky

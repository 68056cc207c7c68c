// The one backend of RISC-V. The host and the monitor run with the monitor bit,
// and their pages have a key that no domain gets.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "donky-core/backends/riscv/runner.h"

namespace donky {
namespace riscv {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

bool MapInaccessible(const FileMapping& mapping, Backend::Source source) {
  const auto& [range, offset] = mapping;
  return syscall(SYS_mmap, range.begin, range.size(), PROT_NONE, source.flags(),
                 source.fd, offset) != -1;
}

bool SetProtection(Range range, int prot, int key) {
  return syscall(SYS_pkey_mprotect, range.begin, range.size(), prot, key) == 0;
}

class Keyed final : public Backend {
 public:
  Keyed(const Launch& launch, int key)
      : arena_(launch.space.arena()), entry_(launch.entry), keys_(key) {}

  // Going on would give this domain's memory to the next holder of its keys.
  ~Keyed() override {
    if (!MapInaccessible({arena_}, {})) abort();
  }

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
      return prot == PROT_NONE || Protect(range, prot);
    });
  }

  bool Protect(Range range, int prot) override {
    return SetProtection(range, prot, keys_.own());
  }

  bool Discard(Range range) override {
    return syscall(SYS_madvise, range.begin, range.size(), MADV_DONTNEED) == 0;
  }

  void Admit(std::span<const uint32_t> numbers) override {
    admitted_ = {};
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
  const Range arena_;
  const uintptr_t entry_;
  Keyring keys_;
  GateRunner::Admitted admitted_{};
  std::vector<std::unique_ptr<GateRunner>> runners_;
};

bool Check(const char* /*helper_directory*/, donky_error* error) {
  return HostThread::Current(error) != nullptr;
}

std::unique_ptr<Backend> Start(const Launch& launch, donky_error* error) {
  const auto key = static_cast<int>(syscall(SYS_pkey_alloc, 0, 0));
  if (key > 0) return std::make_unique<Keyed>(launch, key);
  Fail(error, DONKY_LIMIT, "every protection key is in use");
  return nullptr;
}

}  // namespace
}  // namespace riscv

std::span<const BackendType> BackendTypes() {
  static constexpr BackendType kTypes[] = {
      {"riscv", true, riscv::Check, riscv::Start}};
  return kTypes;
}

}  // namespace donky

#include "donky-core/backends/in-process/in-process.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "donky-core/backends/in-process/gate-runner.h"
#include "donky-core/backends/in-process/host-thread.h"
#include "donky-core/backends/in-process/key-cache.h"
#include "donky-core/monitor/quota.h"

namespace donky {
namespace {

constexpr int kNoKey = -1;

bool SetProtection(Range range, int prot, int key = kNoKey) {
  return syscall(key == kNoKey ? SYS_mprotect : SYS_pkey_mprotect, range.begin,
                 range.size(), prot, key) == 0;
}

bool Advise(Range range, int advice) {
  return syscall(SYS_madvise, range.begin, range.size(), advice) == 0;
}

// Linux merges neighbouring mappings only if they share an anon_vma, which they
// inherit from the mapping that they were split from. Touching a mapping while
// it is whole gives it one, so the kernel never has more mappings than
// AddressSpace has regions. Strict overcommit refuses, and loses only that.
bool ShareAnonVma(Range range) {
  if (!SetProtection(range, PROT_READ | PROT_WRITE)) return true;
  // The kernel does the touching, since an eviction may close the range first.
  syscall(SYS_getcpu, range.begin, nullptr, nullptr);
  return SetProtection(range, PROT_NONE) && Advise(range, MADV_DONTNEED);
}

// Without the advice, each child process that the host starts copies every page
// table, and a crash of the host dumps 120 GiB for each tenant.
bool MapInaccessible(const FileMapping& mapping, Backend::Source source) {
  const auto& [range, offset] = mapping;
  return syscall(SYS_mmap, range.begin, range.size(), PROT_NONE, source.flags(),
                 source.fd, offset) != -1 &&
         Advise(range, MADV_DONTFORK) && Advise(range, MADV_DONTDUMP);
}

// The bit of PKRU that denies all access. The next one denies writes.
uint32_t AccessBit(int key) { return 1U << (2 * key); }

// While it is stashed, its pages have no protection to keep up: all of it is
// restored from the record when it next runs.
class InProcess final : public Backend, KeyCache::Client, GateRunner::Owner {
 public:
  InProcess(const Launch& launch, KeyCache* cache, bool keyed)
      : Client(launch.space.max_regions()),
        space_(launch.space),
        arena_(launch.space.arena()),
        mutex_(launch.mutex),
        entry_(launch.entry),
        cache_(cache),
        keyed_(keyed),
        has_code_key_(keyed && launch.code_key) {}

  // Stashing has less to do once the pages have gone.
  ~InProcess() override {
    syscall(SYS_mmap, arena_.begin, arena_.size(), PROT_NONE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
    cache_->Seal(this);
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
    has_runners_ = true;
    const Lock lock(runners_mutex_);
    return runners_
        .emplace_back(std::make_unique<GateRunner>(static_cast<Owner*>(this),
                                                   entry_, layout, area))
        .get();
  }

  bool Map(std::span<const FileMapping> mappings, Source source,
           int prot) override {
    // ShareAnonVma() opens its range for a moment. With no key to deny it that,
    // a running domain would read zeros where it must fault.
    const bool share = source.fd < 0 && (keyed_ || !has_runners_);
    return std::ranges::all_of(mappings, [&](const FileMapping& mapping) {
      return MapInaccessible(mapping, source) &&
             (!share || ShareAnonVma(mapping.range)) &&
             (prot == PROT_NONE || Protect(mapping.range, prot));
    });
  }

  bool Protect(Range range, int prot) override {
    if (!cache_->EnterIfResident(this)) return true;
    const int failure = ProtectResident(range, prot) ? 0 : errno;
    cache_->Leave(this);
    errno = failure;
    return failure == 0;
  }

  bool Discard(Range range) override { return Advise(range, MADV_DONTNEED); }

  void Pin(bool pin) override { pinned = pin; }

  // A key keeps the host out already.
  void Seal() override {
    if (!keyed_) cache_->Seal(this);
  }

  void Halt() override {
    const Lock lock(runners_mutex_);
    for (const auto& runner : runners_) runner->Halt();
  }

  Nanos CpuTime() const override {
    Nanos total = 0;
    const Lock lock(runners_mutex_);
    for (const auto& runner : runners_) total += runner->CpuTime();
    return total;
  }

  uint64_t evictions() const override { return Client::evictions; }

 private:
  bool Enter(Nanos* waited, donky_error* error) override {
    if (!cache_->Enter(this, waited)) {
      return Fail(error, DONKY_LIMIT,
                  "the host has taken every protection key");
    }
    return restored_ || Restore(waited, error);
  }

  void Leave() override { cache_->Leave(this); }

  [[gnu::noinline]] bool Restore(Nanos* waited, donky_error* error) {
    const Nanos start = Now();
    const Lock lock(mutex_);
    restored_ = restored_ ||
                std::ranges::all_of(space_.Regions(arena_), [&](auto& region) {
                  return region.page.prot == PROT_NONE ||
                         ProtectResident(region.range, region.page.prot);
                });
    *waited += Now() - start;
    if (restored_) return true;
    FailErrno(error, errno, "restore the domain's memory");
    Leave();
    return false;
  }

  // Inaccessible pages stay on key 0, so that they merge with their neighbours.
  bool ProtectResident(Range range, int prot) const {
    const bool is_code = prot == (PROT_READ | PROT_WRITE | PROT_EXEC);
    const int key = is_code && has_code_key_ ? code_key_ : key_;
    return SetProtection(range, prot, keyed_ && prot == PROT_NONE ? 0 : key);
  }

  // Keys come from the kernel as they are needed and go back to it, so the host
  // can have those that no domain is using. A domain runs with its own key,
  // with its code key and the public key for reading, and with nothing else.
  bool TakeKeys() override {
    if (!keyed_) return true;
    key_ = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    code_key_ = has_code_key_ ? pkey_alloc(0, PKEY_DISABLE_ACCESS) : key_;
    if (key_ < 0 || code_key_ < 0 || PublicKey() < 0) {
      FreeKeys();
      return false;
    }
    pkru = ~(KeyBits(key_) | AccessBit(code_key_) | AccessBit(PublicKey()));
    pkru_to_write_code = pkru & ~KeyBits(code_key_);
    return true;
  }

  void FreeKeys() const {
    if (key_ >= 0) pkey_free(key_);
    if (code_key_ >= 0 && has_code_key_) pkey_free(code_key_);
  }

  void Stash() override {
    restored_ = false;
    // It splits no mapping, so the kernel has no reason to refuse. Going on
    // would give this domain's memory to the next one.
    if (!ProtectResident(arena_, PROT_NONE)) {
      perror("donky: could not stash a domain");
      abort();
    }
    FreeKeys();
  }

  // It must not wait for Halt() under the cache's lock. The cache asks again.
  void Preempt() override {
    if (!runners_mutex_.TryLock()) return;
    const Lock lock(runners_mutex_, std::adopt_lock);
    for (const auto& runner : runners_) runner->Interrupt();
  }

  const AddressSpace& space_;
  const Range arena_;
  Mutex& mutex_;
  const uintptr_t entry_;
  KeyCache* const cache_;
  const bool keyed_;
  const bool has_code_key_;
  // They change only while no thread is in the domain.
  int key_ = kNoKey;
  int code_key_ = kNoKey;
  std::atomic<bool> restored_ = false;
  bool has_runners_ = false;
  mutable Mutex runners_mutex_;
  std::vector<std::unique_ptr<GateRunner>> runners_ GUARDED_BY(runners_mutex_);
};

std::unique_ptr<Backend> LaunchInProcess(const Launch& launch, KeyCache* cache,
                                         bool keyed, donky_error* error) {
  // After a reset, the arena still holds the last instance.
  if (!MapInaccessible({launch.space.arena()}, {}) ||
      !ShareAnonVma(launch.space.arena())) {
    FailErrno(error, errno, "prepare the domain's addresses");
    return nullptr;
  }
  return std::make_unique<InProcess>(launch, cache, keyed);
}

}  // namespace

// Resident domains may have a third of the process's mappings. Node aborts if
// it cannot have one.
std::unique_ptr<Backend> LaunchKeys(const Launch& launch, donky_error* error) {
  static auto* const cache = new KeyCache(MaxMapCount() / 3);
  return LaunchInProcess(launch, cache, true, error);
}

std::unique_ptr<Backend> LaunchPages(const Launch& launch, donky_error* error) {
  static auto* const room_for_one = new KeyCache(0);
  return LaunchInProcess(launch, room_for_one, false, error);
}

}  // namespace donky

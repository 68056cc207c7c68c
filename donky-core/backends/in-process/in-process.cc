#include "donky-core/backends/in-process/in-process.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "donky-core/backends/in-process/gate-runner.h"
#include "donky-core/backends/in-process/host-pages.h"
#include "donky-core/backends/in-process/host-thread.h"
#include "donky-core/backends/in-process/private-pages.h"
#include "donky-core/monitor/arena-image.h"
#include "donky-core/monitor/quota.h"

namespace donky {
namespace {

// The bit of PKRU that denies all access. The next one denies writes.
uint32_t AccessBit(int key) { return 1U << (2 * key); }

// A domain needs two things to run, and each is a cache: room for its mappings,
// and its group's keys. Losing the first stashes its private pages, and losing
// the second closes them. Under `pages` there is no group, and room for one.
class InProcess final : public Backend,
                        KeyCache::Client,
                        KeyGroup::Member,
                        GateRunner::Owner {
 public:
  InProcess(const Launch& launch, KeyCache* mappings,
            std::shared_ptr<KeyGroup> group)
      : space_(&launch.space),
        mutex_(&launch.mutex),
        arena_(launch.space.arena()),
        entry_(launch.entry),
        mappings_(mappings),
        group_(std::move(group)),
        keyed_(group_ != nullptr),
        has_code_key_(keyed_ && launch.code_key),
        has_own_keys_(keyed_ && launch.key_group.empty()),
        pages_(launch, group_.get()) {}

  // Stashing has less to do once the pages have gone.
  ~InProcess() override {
    Pin(false);
    if (!kept_ && syscall(SYS_mmap, arena_.begin, arena_.size(), PROT_NONE,
                          MAP_PRIVATE | kZeroPages | MAP_FIXED | MAP_NORESERVE,
                          -1, 0) == -1) {
      Stash();
    }
    mappings_->Seal(this);
    if (keyed_) group_->Remove(this);
  }

  uintptr_t gate() const override {
    return reinterpret_cast<uintptr_t>(keyed_ ? donky_gate_exit_keyed
                                              : donky_gate_exit_plain);
  }

  Runner* AddRunner(const ContextLayout& layout, int bridge_fd, void* area,
                    donky_error* error) override {
    const FileMapping bridge{layout.bridge};
    inherits_ = false;
    // The gate reads it, and cannot go on after a fault.
    pages_.Hold(layout.bridge.begin);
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
    if (has_runners_) growth_ = kMaxGrowth;
    // ShareAnonVma() opens its range for a moment. With no key to deny it that,
    // a running domain would read zeros where it must fault.
    const bool share = source.fd < 0 && (keyed_ || !has_runners_);
    return std::ranges::all_of(mappings, [&](const FileMapping& mapping) {
      return NoteChange(mapping.range) && MapInaccessible(mapping, source) &&
             (!share || ShareAnonVma(mapping.range)) &&
             (prot == PROT_NONE || Protect(mapping.range, prot));
    });
  }

  bool Protect(Range range, int prot) override {
    if (inherits_) return true;
    if (range.begin < pages_.range().begin) return Publish(range, prot);
    if (!NoteChange(range)) return false;
    if (has_run_ && prot != PROT_NONE) growth_ += 1 + range.size() / (2 * kMiB);
    if (pages_.stashed() || !mappings_->EnterIfResident(this)) return true;
    const bool has_keys = !keyed_ || group_->EnterIfResident();
    int failure = 0;
    if (!has_keys || !pages_.open()) {
      // The mappings of closed pages would no longer be the record's.
      Stash();
    } else if (!pages_.Protect(range, prot)) {
      failure = errno;
    }
    Reweigh();
    if (has_keys && keyed_) group_->Leave();
    mappings_->Leave(this);
    errno = failure;
    return failure == 0;
  }

  bool Discard(Range range) override { return Advise(range, MADV_DONTNEED); }

  bool Keep() override {
    return kept_ = keyed_ && growth_ < kMaxGrowth && pages_.Abandon();
  }

  bool Park() override {
    if (!has_own_keys_ || growth_ >= kMaxGrowth || !pages_.undisturbed()) {
      return false;
    }
    Pin(false);
    space_ = nullptr;
    mutex_ = nullptr;
    const Lock lock(runners_mutex_);
    runners_.clear();
    return true;
  }

  bool Rewind(const ArenaImage& image) override {
    if (!mappings_->EnterIfResident(this)) return false;
    const bool has_keys = group_->EnterIfResident();
    const bool done = has_keys && pages_.undisturbed() &&
                      pages_.Reprotect(image.regions) &&
                      RewindOpenArena(image, group_->key(), group_->code_key());
    if (has_keys) group_->Leave();
    mappings_->Leave(this);
    return done;
  }

  // Returns whether it has become the backend of `launch`.
  bool Unpark(const Launch& launch) {
    if (!launch.key_group.empty() || !pages_.undisturbed()) return false;
    space_ = &launch.space;
    mutex_ = &launch.mutex;
    pages_.Follow(launch.space);
    mappings_->Forgive(this);
    group_->Forgive();
    growth_ = 0;
    has_runners_ = false;
    inherits_ = true;
    return true;
  }

  bool AllowHugePages() override {
    if (!keyed_) return false;
    // Its huge pages would outlast the domain, so its arena is not kept.
    growth_ = kMaxGrowth;
    pages_.AllowHugePages();
    return true;
  }

  void SplitHugePage(Range page) override { Advise(page, MADV_COLD); }

  void Pin(bool pin) override {
    if (pinned.exchange(pin) != pin && keyed_) group_->Pin(pin);
  }

  // A key keeps the host out already.
  void Seal() override {
    if (!keyed_) mappings_->Seal(this);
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

  uint64_t evictions() const override {
    return keyed_ ? pages_.closings() : Client::evictions.load();
  }

 private:
  // A domain that has used few page tables, and has mapped nothing, leaves an
  // arena that is quicker to rewind as it is than to map afresh.
  static constexpr size_t kMaxGrowth = 32;

  bool Enter(Nanos* waited, donky_error* error) override {
    mappings_->Enter(this, waited);
    if (keyed_ && !group_->Enter(waited)) {
      mappings_->Leave(this);
      return Fail(error, DONKY_LIMIT,
                  "the host has taken every protection key");
    }
    return pages_.open() || Restore(waited, error);
  }

  void Leave() override {
    if (keyed_) group_->Leave();
    mappings_->Leave(this);
  }

  [[gnu::noinline]] bool Restore(Nanos* waited, donky_error* error) {
    const Nanos start = Now();
    const Lock lock(*mutex_);
    const bool open = pages_.open() || Open();
    *waited += Now() - start;
    if (open) return true;
    FailErrno(error, errno, "restore the domain's memory");
    Leave();
    return false;
  }

  // A domain runs with its group's key, with the code key and the public key
  // for reading, and with nothing else.
  bool Open() {
    if (keyed_) {
      group_->Add(this);
      const int code_key = group_->code_key();
      pkru = ~(KeyBits(group_->key()) | AccessBit(code_key) |
               AccessBit(PublicKey()));
      pkru_to_write_code = has_code_key_ ? pkru & ~KeyBits(code_key) : pkru;
    }
    has_run_ = true;
    if (!pages_.Open()) return false;
    Reweigh();
    return true;
  }

  bool Widen(uintptr_t address) override {
    const Lock lock(*mutex_);
    if (!pages_.Widen(address)) return false;
    Reweigh();
    widenings++;
    return true;
  }

  bool NoteChange(Range range) {
    if (!pages_.NoteChange(range)) return false;
    Reweigh();
    return true;
  }

  // It weighs something, or `pages` would have room for two.
  void Reweigh() { mappings_->Reweigh(this, pages_.CountExtraMappings() + 1); }

  // The public key is only for pages that are the image file's own bytes, and
  // that nothing has been able to write.
  bool Publish(Range range, int prot) const {
    const bool untouched =
        std::ranges::all_of(space_->Regions(range), [](const auto& region) {
          const AddressSpace::Page& page = region.page;
          return page.is_public && !page.charged && !page.from_file;
        });
    errno = EPERM;
    return untouched && (prot & PROT_WRITE) == 0 &&
           SetProtection(range, prot, PublicKey());
  }

  bool TakeKeys() override { return true; }

  void Close() override { pages_.Close(); }
  void Stash() override { pages_.Stash(); }

  // It must not wait for Halt() under the cache's lock. The cache asks again.
  void Preempt() override {
    if (!runners_mutex_.TryLock()) return;
    const Lock lock(runners_mutex_, std::adopt_lock);
    for (const auto& runner : runners_) runner->Interrupt();
  }

  // These two are null while it is parked.
  const AddressSpace* space_;
  Mutex* mutex_;
  const Range arena_;
  const uintptr_t entry_;
  KeyCache* const mappings_;
  const std::shared_ptr<KeyGroup> group_;
  const bool keyed_;
  const bool has_code_key_;
  const bool has_own_keys_;
  PrivatePages pages_;
  // `mutex_` guards these five.
  size_t growth_ = 0;
  bool has_runners_ = false;
  bool has_run_ = false;
  bool kept_ = false;
  // From Unpark() to the first runner: the pages have their protections
  // already.
  bool inherits_ = false;
  mutable Mutex runners_mutex_;
  std::vector<std::unique_ptr<GateRunner>> runners_ GUARDED_BY(runners_mutex_);
};

// After a reset, the arena still holds the last instance.
bool EmptyArena(Range arena, donky_error* error) {
  return (MapInaccessible({arena}, {}) && ShareAnonVma(arena)) ||
         FailErrno(error, errno, "prepare the domain's addresses");
}

}  // namespace

// Node aborts if it cannot have a mapping. With MappingQuota() full as well, it
// still has a tenth of the limit.
std::unique_ptr<Backend> LaunchKeys(const Launch& launch, donky_error* error) {
  static auto* const mappings = new KeyCache(MaxMapCount() / 16 * 9);
  // The first thread allocates the public key.
  if (CurrentThread(error) == nullptr ||
      (!launch.rewound && !EmptyArena(launch.space.arena(), error))) {
    return nullptr;
  }
  if (std::unique_ptr<Backend> parked = std::move(launch.parked)) {
    if (static_cast<InProcess*>(parked.get())->Unpark(launch)) return parked;
    if (!parked->Keep()) {
      FailErrno(error, errno, "prepare the domain's addresses");
      return nullptr;
    }
  }
  return std::make_unique<InProcess>(
      launch, mappings, KeyGroup::Join(launch.key_group, launch.code_key));
}

std::unique_ptr<Backend> LaunchPages(const Launch& launch, donky_error* error) {
  static auto* const room_for_one = new KeyCache(0);
  if (!EmptyArena(launch.space.arena(), error)) return nullptr;
  return std::make_unique<InProcess>(launch, room_for_one, nullptr);
}

}  // namespace donky

// Loading a domain, ending it, and changing it from outside.
#include "donky-core/monitor/domain.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>

#include "donky-core/monitor/memory-file.h"
#include "donky-core/monitor/registry.h"

namespace donky {

Domain::Domain(donky_id id, DomainConfig config)
    : id_(id),
      config_(std::move(config)),
      account_(std::make_shared<Account>(config_.options.memory_limit)) {
  if (config_.family.memory == nullptr) {
    config_.family = {account_,
                      std::make_shared<Account>(config_.options.max_objects)};
  }
}

Domain::~Domain() = default;

bool Domain::Start(uint64_t timeout_ns, donky_error* error) {
  Lock lock(mutex_);
  if (ended_) return FailAs(error, end_reason_);
  Context* context = Load(error);
  if (context == nullptr && error->code == DONKY_MEMORY_LIMIT) {
    Fail(error, DONKY_MEMORY_LIMIT,
         "the image does not fit in a memory limit of %" PRIu64 " bytes",
         config_.options.memory_limit);
  }
  lock.unlock();
  return Boot(context, nullptr, timeout_ns, error);
}

Context* Domain::Load(donky_error* error) {
  arena_ = std::make_unique<Arena>();
  if (!config_.type->in_host) {
    arena_->Choose(config_.options.address_space);
  } else if (!arena_->Reserve(config_.options.address_space, error)) {
    return nullptr;
  }
  layout_ = ComputeLayout(arena_->range(), *config_.image,
                          PageDown(RandomBelow(kMaxSlide)),
                          config_.options.public_image);
  if (!Launch(error)) return nullptr;
  for (const auto& [range, prot] : layout_.parts) {
    const AddressSpace::Page page{.use = AddressSpace::Use::kPinned,
                                  .prot = prot,
                                  .charged = (prot & PROT_WRITE) != 0,
                                  .is_public = range.end <= layout_.public_end};
    if (!instance_->memory.Place(range, page, error)) return nullptr;
  }
  return Finish(error);
}

// Starts an instance, with the image mapped and nothing in its record.
bool Domain::Launch(donky_error* error, bool rewound) {
  auto instance = std::make_unique<Instance>(arena_->range(), account_,
                                             config_.type->in_host);
  Memory& memory = instance->memory;
  if (!memory.Launch(
          *config_.type,
          {memory.space(), mutex_, layout_.entry, account_->limit(),
           config_.helper_directory.c_str(), config_.options.code_key,
           config_.options.doorbells, config_.key_group, layout_.public_end,
           rewound, arena_->parked},
          error)) {
    return false;
  }
  instance_ = std::move(instance);
  memory.backend()->Pin(pinned_);
  if (sealed_) memory.backend()->Seal();
  Admit();
  return rewound ||
         memory.backend()->Map(layout_.image, {config_.image->file.get()},
                               PROT_NONE) ||
         FailErrno(error, errno, "map the image");
}

// Gives the instance its first context, and holds that.
Context* Domain::Finish(donky_error* error) {
  if (!instance_->memory.Open(error)) return nullptr;
  std::shared_ptr<Context> context = AddContext(layout_.first_context, error);
  if (context == nullptr) return nullptr;
  first_ = std::move(context);
  first_->serving = true;
  serving_ = 1;
  Hold(first_.get());
  return first_.get();
}

// Runs the first context as far as donky_serve(), and releases it. If it is
// null, `error` says why.
bool Domain::Boot(Context* context, const SavedState* from, uint64_t timeout_ns,
                  donky_error* error) {
  bool booted = context != nullptr;
  if (booted) {
    donky_message message{.kind = DONKY_MESSAGE_BOOT,
                          .entry = config_.options.argument,
                          .peer = id_};
    uint64_t* word = message.words.word;
    word[DONKY_BOOT_VERSION] = DONKY_ABI_VERSION;
    {
      const Lock lock(mutex_);
      const Backend* backend = instance_->memory.backend();
      word[DONKY_BOOT_GATE] = backend->gate();
      context->bridge.SetNotifyGate(backend->notify_gate());
      context->bridge.SetFutexGate(backend->futex_gate());
    }
    word[DONKY_BOOT_MEMORY_LIMIT] = account_->limit();
    word[DONKY_BOOT_STACK] = layout_.stack.end;
    FillRandom(&word[DONKY_BOOT_RANDOM], 2 * sizeof *word);
    if (from != nullptr) {
      message.kind = DONKY_MESSAGE_RESTORE;
      shared_.caught_signals = from->caught_signals;
      // It has handlers before it is ready for them.
      context->blocked_signals = ~0ULL;
      context->SetThreadPointer(from->thread_pointer);
      word[DONKY_BOOT_MEMORY_USED] = account_->used();
    }
    booted = context->Transact(&message, {StartingTime(timeout_ns)}, error);
    if (from != nullptr) context->blocked_signals = from->blocked_signals;
    if (booted && word[DONKY_BOOT_VERSION] != DONKY_ABI_VERSION) {
      booted = Fail(error, DONKY_UNSUPPORTED,
                    "the image was built for another version of the monitor");
    }
  }
  if (!booted) Registry::Get().End(this, *error);
  if (context != nullptr) Release(context);
  return booted;
}

void Domain::Halt(const donky_error& reason) {
  const Lock lock(mutex_);
  HaltLocked(reason);
}

void Domain::EndIfLost() {
  Lock lock(mutex_);
  if (ended_ || resetting_ || instance_ == nullptr) return;
  if (!IsIdle() && !detached_) return;
  const std::optional<Stop> stop = instance_->memory.backend()->Lost();
  if (!stop) return;
  donky_error reason;
  first_->Explain(*stop, &reason);
  lock.unlock();
  Registry::Get().End(this, reason);
}

void Domain::HaltLocked(const donky_error& reason) {
  if (ended_) return;
  CloseSlot();
  end_reason_ = reason;
  ended_ = true;
  checkpoint_ = nullptr;
  context_freed_.notify_all();
  if (instance_ != nullptr) instance_->memory.backend()->Halt();
  WakeAll(false);
  if (held_ == 0) Retire();
  AbandonCall();
}

// Frees the instance, of which no context is held.
void Domain::Retire() {
  bool kept = false;
  if (instance_ != nullptr) {
    Backend* backend = instance_->memory.backend();
    backend->Halt();
    earlier_cpu_ += backend->CpuTime();
    earlier_evictions_ += backend->evictions();
    shared_.syscalls += backend->CallsInPlace();
    if (LeavesSpare() && !was_reloaded_ && !arena_image_.expired()) {
      if (backend->Park()) arena_->parked = instance_->memory.TakeBackend();
      kept = arena_->parked != nullptr || backend->Keep();
    }
    instance_ = nullptr;
  }
  was_reloaded_ = true;
  if (!ended_) return;
  if (arena_ != nullptr) ReleaseArena(kept);
  if (first_ == nullptr) return;
  if (shared_area_closed_ && !abandoned_) {
    first_->bridge.Close();
  } else {
    first_->bridge.FreeAllButShared();
  }
}

bool Domain::FailResetting(donky_error* error) {
  return Fail(error, DONKY_BUSY, "the domain is being reset");
}

bool Domain::FailEndedEarlier(donky_error* error) const {
  return end_reason_.code == DONKY_DISPOSED
             ? FailAs(error, end_reason_)
             : Fail(error, DONKY_DISPOSED, "ended earlier: %s",
                    end_reason_.message);
}

donky_stats Domain::stats() const {
  const Lock lock(mutex_);
  const Backend* backend = instance_ ? instance_->memory.backend() : nullptr;
  reported_cpu_ = std::max(reported_cpu_,
                           earlier_cpu_ + (backend ? backend->CpuTime() : 0));
  return {
      .memory = memory(),
      .peak_memory = account_->peak(),
      .syscalls = shared_.syscalls + (backend ? backend->CallsInPlace() : 0),
      .denied_syscalls = shared_.denied_syscalls,
      .cpu_ns = static_cast<uint64_t>(reported_cpu_),
      .evictions = earlier_evictions_ + (backend ? backend->evictions() : 0),
  };
}

size_t Domain::footprint() const {
  const Lock lock(mutex_);
  const Backend* backend = instance_ ? instance_->memory.backend() : nullptr;
  size_t bytes = backend && alive() ? backend->Footprint() : 0;
  if (bytes == 0) return memory();
  for (const auto& context : instance_->contexts) {
    bytes += context->bridge.ResidentBytes();
  }
  return bytes;
}

void* Domain::shared_area() const {
  const Lock lock(mutex_);
  return shared_area_closed_ ? nullptr : first_->bridge.shared_area();
}

void Domain::CloseSharedArea() {
  const Lock lock(mutex_);
  shared_area_closed_ = true;
  if (ended_ && held_ == 0) Retire();
}

bool Domain::ChangeMemory(uint32_t number, const donky_words& in,
                          int64_t* result, donky_error* error) {
  const Lock lock(mutex_);
  if (!CheckRunning(error)) return false;
  if (instance_->memory.Serve(number, in, result)) return true;
  // Its other threads must not run either.
  FailErrno(error, errno, "change the domain's memory");
  HaltLocked(*error);
  return false;
}

void Domain::Pin(bool pinned) {
  const Lock lock(mutex_);
  pinned_ = pinned;
  if (instance_ != nullptr) instance_->memory.backend()->Pin(pinned);
}

void Domain::Seal() {
  const Lock lock(mutex_);
  sealed_ = true;
  if (instance_ != nullptr) instance_->memory.backend()->Seal();
}

void Domain::Signal(uint64_t signals) {
  shared_.pending_signals |= signals;
  Interrupt();
  // A detached call takes a signal only once it has been joined.
  Ring(config_.options.doorbells.attention);
}

void Domain::Interrupt() {
  const Lock lock(mutex_);
  WakeAll(true);
  context_freed_.notify_all();
}

void Domain::WakeAll(bool interrupt) {
  if (instance_ == nullptr) return;
  for (const auto& context : instance_->contexts) context->Wake(interrupt);
}

void Domain::SetFilter(std::shared_ptr<const SyscallFilter> filter) {
  const Lock lock(mutex_);
  filter_ = std::move(filter);
  if (instance_ != nullptr) Admit();
}

void Domain::Admit() {
  instance_->memory.backend()->Admit(
      filter_ != nullptr ? filter_->admitted() : std::span<const uint32_t>());
}

std::shared_ptr<const SyscallFilter> Domain::filter() const {
  const Lock lock(mutex_);
  return filter_;
}

bool Domain::Attach(donky_id region, uintptr_t at, size_t size,
                    uintptr_t* address, donky_error* error) {
  const Lock lock(mutex_);
  if (ended_) return FailEndedEarlier(error);
  Memory& memory = instance_->memory;
  const Memory::View* view = memory.views().contains(region)
                                 ? &memory.views().at(region)
                                 : memory.Attach(region, at, size, error);
  if (view == nullptr) return false;
  *address = view->range.begin;
  return at == 0 || at == *address ||
         Fail(error, DONKY_BUSY, "the region is attached elsewhere");
}

bool Domain::Show(donky_id region, int fd, unsigned rights) {
  const Lock lock(mutex_);
  if (ended_ || !instance_->memory.views().contains(region)) return false;
  return AfterViewChange(
      instance_->memory.Show(region, fd, ProtOfRights(rights)));
}

bool Domain::Detach(donky_id region, bool by_domain) {
  const Lock lock(mutex_);
  if (ended_ || !instance_->memory.views().contains(region)) return false;
  return AfterViewChange(instance_->memory.Detach(region, by_domain));
}

bool Domain::AfterViewChange(bool succeeded) {
  if (succeeded || resetting_) {
    // One may be waiting for a thaw.
    WakeAll(false);
    return true;
  }
  donky_error reason;
  FailErrno(&reason, errno, "change the domain's view of a region");
  HaltLocked(reason);
  return false;
}

donky_id Domain::RegionAt(uintptr_t address) const {
  const Lock lock(mutex_);
  if (ended_) return 0;
  for (const auto& [region, view] : instance_->memory.views()) {
    if (view.range.Has(address)) return region;
  }
  return 0;
}

}  // namespace donky

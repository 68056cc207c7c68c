// Checkpoints and snapshots. The domain copies its own pages out, into a file.
// A reset is a new instance, with that file mapped privately over the image, so
// nothing that the domain did since can last, whatever it was. While those
// mappings stand, a later reset need only undo the writes to the pages over
// them.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "donky-core/monitor/domain.h"
#include "donky-core/monitor/quota.h"
#include "donky-core/monitor/registry.h"

namespace donky {

using Use = AddressSpace::Use;

bool Domain::CheckNoCall(donky_error* error) {
  const donky_domain_options& options = config_.options;
  if (ended_) return FailEndedEarlier(error);
  if (sealed_) return Fail(error, DONKY_DENIED, "has been released");
  if (options.max_callers > 1 || options.max_objects != 0) {
    return Fail(error, DONKY_UNSUPPORTED,
                "a domain that may have several callers or create objects has "
                "no checkpoints");
  }
  return (IsIdle() && !resetting_ && !HeldHere()) ||
         Fail(error, DONKY_BUSY, "a call is in progress");
}

bool Domain::Checkpoint(donky_error* error) {
  return Save(true, error) != nullptr;
}

std::shared_ptr<const Snapshot> Domain::TakeSnapshot(donky_error* error) {
  if (!config_.type->in_host) return Save(false, error);
  Fail(error, DONKY_UNSUPPORTED,
       "under %s a domain cannot be cloned, because no two can have the same "
       "addresses; spaces can",
       config_.type->name);
  return nullptr;
}

std::shared_ptr<const Snapshot> Domain::Save(bool as_checkpoint,
                                             donky_error* error) {
  auto snapshot = std::make_shared<Snapshot>();
  if (!snapshot->Open(error)) return nullptr;

  Lock lock(mutex_);
  if (!CheckNoCall(error)) return nullptr;
  ResumeThreads();
  awaiting_threads_++;
  const Nanos until = Now() + Bounded(StartingTime(config_.options.timeout_ns));
  while (held_ != 0 && lock.WaitFor(nothing_held_, until - Now())) {
  }
  awaiting_threads_--;
  if (!CheckNoCall(error)) return nullptr;
  if (held_ != 0 || serving_ != 1) {
    Fail(error, DONKY_BUSY, "one of the domain's threads has not ended");
    return nullptr;
  }
  Context* context = instance_->idle.back();
  Hold(context);
  const Memory& memory = instance_->memory;
  snapshot->regions = memory.space().Regions(arena_->range());
  snapshot->kind = config_.kind();
  snapshot->arena = arena_->range();
  snapshot->layout = layout_;
  if (as_checkpoint) snapshot->views = memory.views();
  snapshot->state.caught_signals = shared_.caught_signals;
  snapshot->state.thread_pointer = context->thread_pointer;
  // A handler would change the pages while they are being copied.
  snapshot->state.blocked_signals =
      std::exchange(context->blocked_signals, ~0ULL);
  lock.unlock();

  bool dumped = std::ranges::all_of(snapshot->regions, [&](const auto& region) {
    const AddressSpace::Page& page = region.page;
    if (page.use == Use::kLocked || !page.charged ||
        (page.use == Use::kPinned && page.prot == 0)) {
      snapshot->barrier = region.range.end;
      return true;
    }
    return Dump(context, region, snapshot.get(), error);
  });
  context->blocked_signals = snapshot->state.blocked_signals;
  if (dumped && !as_checkpoint && !config_.type->in_host) snapshot->Gather();
  dumped = dumped && snapshot->Finish(memory, error);
  lock.lock();
  if (dumped && as_checkpoint && !ended_) {
    checkpoint_ = snapshot;
    instance_->loaded.clear();
  }
  lock.unlock();
  Release(context);
  return dumped ? snapshot : nullptr;
}

bool Domain::Dump(Context* context, const AddressSpace::Region& region,
                  Snapshot* snapshot, donky_error* error) {
  constexpr size_t kPart = DONKY_BRIDGE_DATA_SIZE;
  constexpr uint64_t kTimeout = 10 * kSecond;
  const Range range = region.range;
  const auto protect = [&](uint64_t prot) {
    if (region.page.prot != PROT_NONE) return true;
    int64_t result = 0;
    if (!ChangeMemory(SYS_mprotect, {{range.begin, range.size(), prot}},
                      &result, error)) {
      return false;
    }
    if (result == 0) return true;
    FailErrno(error, static_cast<int>(-result), "read the domain's memory");
    Halt(*error);
    return false;
  };
  if (!protect(PROT_READ)) return false;

  static constexpr char kZeros[kPageSize] = {};
  std::vector<char> bytes;
  bool copied = true;
  for (uintptr_t at = range.begin; copied && at < range.end; at += kPart) {
    const size_t size = std::min(kPart, range.end - at);
    donky_message message{.kind = DONKY_MESSAGE_DUMP, .words = {{at, size}}};
    copied = context->Transact(&message, {kTimeout}, error);
    auto sent = static_cast<uint32_t>(message.words.word[0]);
    static_assert(kPart == 32 * kPageSize);
    bytes.resize(static_cast<size_t>(std::popcount(sent)) * kPageSize);
    copied = copied && context->bridge.Read(bytes.data(), bytes.size());
    const char* next = bytes.data();
    for (uintptr_t page = at; copied && page < at + size;
         page += kPageSize, sent >>= 1) {
      const bool zeros = (sent & 1) == 0;
      // Where the image is underneath, zeros must cover it too.
      if (zeros && page >= layout_.image.back().range.end) continue;
      copied = snapshot->Add(page, zeros ? kZeros : next, error);
      if (!zeros) next += kPageSize;
    }
  }
  return protect(PROT_NONE) && copied;
}

bool Domain::Reset(donky_error* error) {
  Lock lock(mutex_);
  if (!CheckNoCall(error)) return false;
  const std::shared_ptr<const Snapshot> snapshot = checkpoint_;
  if (snapshot == nullptr) {
    return Fail(error, DONKY_INVALID, "has no checkpoint");
  }
  if (held_ != 0) {
    resetting_ = true;
    instance_->memory.backend()->Halt();
    WakeAll(false);
    while (held_ != 0) lock.Wait(nothing_held_);
    resetting_ = false;
    if (ended_) return FailAs(error, end_reason_);
  }
  shared_.pending_signals = 0;
  Context* context = Rewind();
  if (context == nullptr) {
    // From here a refusal would end the domain.
    const Quota::Overdraft overdraft;
    Retire();
    context = Load(*snapshot, error);
    if (context != nullptr && instance_->memory.backend()->PrepareRevert(
                                  snapshot->saved, snapshot->file.get())) {
      instance_->loaded = instance_->memory.space().Regions(arena_->range());
    }
  }
  if (context == nullptr) HaltLocked(*error);
  lock.unlock();
  if (context != nullptr) {
    // Where a region has been freed since, the pages stay inaccessible.
    for (const auto& [region, view] : snapshot->views) {
      Registry::Get().Reattach(this, region, view.range.begin);
    }
  }
  return Boot(context, &snapshot->state, config_.options.timeout_ns, error);
}

Context* Domain::Load(const Snapshot& snapshot, donky_error* error) {
  if (!Launch(error) || !snapshot.MapInto(&instance_->memory, error)) {
    return nullptr;
  }
  return Finish(error);
}

bool Domain::StartFrom(const std::shared_ptr<const Snapshot>& snapshot,
                       bool as_checkpoint, uint64_t timeout_ns,
                       donky_error* error) {
  Lock lock(mutex_);
  if (ended_) return FailAs(error, end_reason_);
  arena_ = std::make_unique<Arena>(snapshot->arena);
  layout_ = snapshot->layout;
  if (as_checkpoint) checkpoint_ = snapshot;
  Context* context = Load(*snapshot, error);
  lock.unlock();
  return Boot(context, &snapshot->state, timeout_ns, error);
}

// If it fails, the instance is fit only to be retired.
Context* Domain::Rewind() {
  if (instance_->loaded.empty() || instance_->contexts.size() != 1) {
    return nullptr;
  }
  Context* context = instance_->idle.back();
  if (!context->Restart() || !instance_->memory.Rewind(instance_->loaded)) {
    return nullptr;
  }
  instance_->descriptors.Clear();
  shared_.last_wake = 0;
  Hold(context);
  return context;
}

}  // namespace donky

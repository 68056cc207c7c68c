// Checkpoints. The domain copies its own pages out, into a file. A reset is a
// new instance, with that file mapped privately over the image, so nothing that
// the domain did since can last, whatever it was. While those mappings stand, a
// later reset need only throw away the private pages over them.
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

struct Domain::Snapshot {
  Reservation descriptor;
  UniqueFd file;
  uint64_t file_size = 0;
  // The pages that are not all zeros, and the short gaps between them.
  std::vector<FileMapping> saved;
  // No gap is filled across pages below this that must stay as they are, or
  // that are not charged: reading a gap makes the file take a page for it.
  uintptr_t barrier = 0;
  std::vector<AddressSpace::Region> regions;
  std::map<donky_id, Memory::View> views;
  uint64_t caught_signals = 0;
  uint64_t blocked_signals = 0;

  bool Add(uintptr_t address, const char* page);
};

bool Domain::Snapshot::Add(uintptr_t address, const char* page) {
  constexpr size_t kMaxGap = 256 * kKiB;
  if (saved.empty() || saved.back().range.end < barrier ||
      address - saved.back().range.end > kMaxGap) {
    saved.push_back({{address, address}, file_size});
  }
  FileMapping& run = saved.back();
  run.range.end = address + kPageSize;
  file_size = run.offset + run.range.size();
  return pwrite(file.get(), page, kPageSize,
                static_cast<off_t>(file_size - kPageSize)) == kPageSize;
}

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
  auto snapshot = std::make_shared<Snapshot>();
  if (!DescriptorQuota().Take(1, &snapshot->descriptor, error)) return false;
  snapshot->file = UniqueFd(memfd_create("donky-checkpoint", MFD_CLOEXEC));
  if (!snapshot->file) return FailErrno(error, errno, "create a checkpoint");

  Lock lock(mutex_);
  if (!CheckNoCall(error)) return false;
  ResumeThreads();
  awaiting_threads_++;
  const Nanos until = Now() + Bounded(StartingTime(config_.options.timeout_ns));
  while (held_ != 0 && lock.WaitFor(nothing_held_, until - Now())) {
  }
  awaiting_threads_--;
  if (!CheckNoCall(error)) return false;
  if (held_ != 0 || serving_ != 1) {
    return Fail(error, DONKY_BUSY, "one of the domain's threads has not ended");
  }
  Context* context = instance_->idle.back();
  Hold(context);
  const Memory& memory = instance_->memory;
  snapshot->regions = memory.space().Regions(arena_->range());
  snapshot->views = memory.views();
  snapshot->caught_signals = shared_.caught_signals;
  // A handler would change the pages while they are being copied.
  snapshot->blocked_signals = std::exchange(context->blocked_signals, ~0ULL);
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
  context->blocked_signals = snapshot->blocked_signals;
  if (dumped && snapshot->regions.size() + 2 * snapshot->saved.size() + 8 >
                    memory.space().max_regions()) {
    dumped = memory.ExplainShortage(Memory::Verdict::kTooManyRegions, error);
  }
  lock.lock();
  if (dumped && !ended_) {
    snapshot_ = std::move(snapshot);
    instance_->loaded.clear();
  }
  lock.unlock();
  Release(context);
  return dumped;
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
      copied = snapshot->Add(page, zeros ? kZeros : next) ||
               FailErrno(error, errno, "write the checkpoint");
      if (!zeros) next += kPageSize;
    }
  }
  return protect(PROT_NONE) && copied;
}

bool Domain::Reset(donky_error* error) {
  Lock lock(mutex_);
  if (!CheckNoCall(error)) return false;
  const std::shared_ptr<const Snapshot> snapshot = snapshot_;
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
  shared_.caught_signals = snapshot->caught_signals;
  shared_.pending_signals = 0;
  Context* context = Rewind();
  if (context == nullptr) {
    Retire();
    context = Load(*snapshot, error);
  }
  if (context == nullptr) HaltLocked(*error);
  lock.unlock();
  if (context != nullptr) {
    // Where a region has been freed since, the pages stay inaccessible.
    for (const auto& [region, view] : snapshot->views) {
      Registry::Get().Reattach(this, region, view.range.begin);
    }
  }
  return Boot(context, DONKY_MESSAGE_RESTORE, config_.options.timeout_ns,
              snapshot->blocked_signals, error);
}

Context* Domain::Load(const Snapshot& snapshot, donky_error* error) {
  if (!Launch(error)) return nullptr;
  Memory& memory = instance_->memory;
  // Pieces are numbered afresh. The arena's own is 1, and the loader's keep one
  // each.
  if (!memory.Place(arena_->range(), {.piece = 1}, error)) return nullptr;
  for (auto [range, page] : snapshot.regions) {
    // The context and the views are placed again.
    if (page.use == Use::kLocked) page = {Use::kOwn};
    page.from_file = false;
    page.piece = page.use == Use::kPinned ? 0 : 1;
    if (!memory.Place(range, page, error)) return nullptr;
  }
  for (const FileMapping& run : snapshot.saved) {
    uint64_t piece = 0;
    for (auto [range, page] : memory.space().Regions(run.range)) {
      page.from_file = true;
      page.piece = piece;
      if (!memory.Place(range, page, error)) return nullptr;
      piece = memory.space().At(range.begin).piece;
    }
  }
  if (!memory.backend()->Map(snapshot.saved, {snapshot.file.get()},
                             PROT_NONE)) {
    FailErrno(error, errno, "map the checkpoint");
    return nullptr;
  }
  Context* context = Finish(error);
  instance_->loaded = memory.space().Regions(arena_->range());
  return context;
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

// Checkpoints. The domain copies its own pages out, into a file. A reset is a new
// instance, with that file mapped privately over the image, so nothing that the
// domain did since can last, whatever it was.
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "donky-core/monitor/domain.h"
#include "donky-core/monitor/memory-file.h"
#include "donky-core/monitor/registry.h"
#include "donky-core/monitor/room.h"

namespace donky {

using Use = AddressSpace::Use;

struct Domain::Snapshot {
  Ticket descriptor;
  UniqueFd file;
  uint64_t file_size = 0;
  // The pages that are not all zeros, and the short gaps between them.
  std::vector<FileMapping> saved;
  std::vector<AddressSpace::Region> regions;
  std::map<donky_id, Memory::View> views;
  uint64_t caught_signals = 0;
  uint64_t blocked_signals = 0;

  bool Add(uintptr_t address, const char* page);
};

bool Domain::Snapshot::Add(uintptr_t address, const char* page) {
  constexpr size_t kMaxGap = 256 * kKiB;
  if (saved.empty() || address - saved.back().range.end > kMaxGap) {
    saved.push_back({{address, address}, file_size});
  }
  FileMapping& run = saved.back();
  run.range.end = address + kPageSize;
  file_size = run.offset + run.range.size();
  return pwrite(file.get(), page, kPageSize,
                static_cast<off_t>(file_size - kPageSize)) == kPageSize;
}

bool Domain::Checkpoint(donky_error* error) {
  auto snapshot = std::make_shared<Snapshot>();
  if (!DescriptorRoom().Take(1, &snapshot->descriptor, error)) return false;
  snapshot->file = CreateMemoryFile("donky-checkpoint", 0, error);
  if (!snapshot->file) return false;

  std::unique_lock lock(mutex_);
  Context* context = HoldIfQuiet(error);
  if (context == nullptr) return false;
  const Memory& memory = instance_->memory;
  snapshot->regions = memory.space().Regions(arena_->range());
  snapshot->views = memory.views();
  snapshot->caught_signals = caught_signals_;
  snapshot->blocked_signals = context->blocked_signals;
  lock.unlock();

  const bool dumped =
      std::ranges::all_of(snapshot->regions, [&](const auto& region) {
        return !region.page.charged || region.page.use == Use::kLocked ||
               Dump(context, region, snapshot.get(), error);
      });
  lock.lock();
  if (dumped && !ended_) snapshot_ = std::move(snapshot);
  lock.unlock();
  Release(context);
  return dumped;
}

bool Domain::Dump(Context* context, const AddressSpace::Region& region,
                  Snapshot* snapshot, donky_error* error) {
  constexpr size_t kPart = DONKY_BRIDGE_DATA_SIZE;
  constexpr uint64_t kTimeout = 10 * kSecond;
  const auto& [range, page] = region;
  const auto protect = [&](int prot) {
    const std::scoped_lock lock(mutex_);
    if (instance_->memory.Override(range, prot)) return true;
    FailErrno(error, errno, "read the domain's memory");
    HaltLocked(*error);
    return false;
  };
  if (page.prot == PROT_NONE && !protect(PROT_READ)) return false;

  std::vector<char> bytes(kPart);
  bool written = true;
  for (uintptr_t at = range.begin; written && at < range.end; at += kPart) {
    const size_t size = std::min(kPart, range.end - at);
    donky_message message{.kind = DONKY_MESSAGE_DUMP, .words = {{at, size}}};
    if (!context->Transact(&message, {kTimeout}, error)) return false;
    context->bridge.Read(bytes.data(), size);
    for (size_t offset = 0; written && offset < size; offset += kPageSize) {
      const std::span one(&bytes[offset], kPageSize);
      // Where the image is underneath, zeros must cover it too.
      const bool over_image = at + offset < layout_.image.back().range.end;
      if (over_image || std::ranges::count(one, 0) != kPageSize) {
        written = snapshot->Add(at + offset, one.data()) ||
                  FailErrno(error, errno, "write the checkpoint");
      }
    }
  }
  snapshot->closed = true;
  return (page.prot != PROT_NONE || protect(PROT_NONE)) && written;
}

Context* Domain::Load(const Snapshot& snapshot, donky_error* error) {
  if (!Launch(error)) return nullptr;
  Memory& memory = instance_->memory;
  for (auto [range, page] : snapshot.regions) {
    // Contexts and views are placed again, if they are to be.
    if (page.use == Use::kLocked) page = {Use::kOwn};
    page.from_file = false;
    if (page.use == Use::kFree) continue;
    if (page.use == Use::kOwn) page.piece = 0;
    if (!memory.Place(range, page, error)) return nullptr;
  }
  return nullptr;
}

}  // namespace donky

// A domain's saved memory: a sealed file of its pages, and the monitor's record
// of them. A checkpoint is a snapshot that its own domain returns to.
#ifndef DONKY_MONITOR_SNAPSHOT_H_
#define DONKY_MONITOR_SNAPSHOT_H_

#include "donky-core/monitor/memory.h"

namespace donky {

// Domains of one base image share their layout and any secret that its start
// chose, so what one learns of those must not hold for ever.
constexpr Nanos kImageLifetime = 600 * kSecond;

// All that a domain's memory depends on before its first call.
struct DomainKind {
  const BackendType* type = nullptr;
  std::shared_ptr<const Image> image;
  uint64_t memory_limit = 0;
  uint64_t address_space = 0;
  uint32_t argument = 0;
  bool code_key = false;
  bool public_image = false;

  bool operator==(const DomainKind&) const = default;
};

// What the monitor knows of a saved domain, other than its pages.
struct SavedState {
  uint64_t caught_signals = 0;
  uint64_t blocked_signals = 0;
  uintptr_t thread_pointer = 0;
};

struct Snapshot {
  // In this order. Pages come by ascending address.
  bool Open(donky_error* error);
  bool Add(uintptr_t address, const char* page, donky_error* error);
  // Only for one that is to have clones. It may take 2 MiB more.
  void Gather();
  // Seals the file, and works out `mapped_regions`.
  bool Finish(const Memory& memory, donky_error* error);

  // Gives a new instance these pages, over those of the image.
  bool MapInto(Memory* memory, donky_error* error) const;

  DomainKind kind;
  Range arena;
  Layout layout;

  Reservation descriptor;
  UniqueFd file;
  uint64_t file_size = 0;
  // The pages that are not all zeros, and the short gaps between them.
  std::vector<FileMapping> saved;
  // No gap is filled across pages below this that must stay as they are, or
  // that are not charged: reading a gap makes the file take a page for it.
  uintptr_t barrier = 0;
  // The record of the domain that was saved, and of one that maps the file.
  std::vector<AddressSpace::Region> regions;
  std::vector<AddressSpace::Region> mapped_regions;
  std::map<donky_id, Memory::View> views;
  SavedState state;
};

}  // namespace donky

#endif  // DONKY_MONITOR_SNAPSHOT_H_

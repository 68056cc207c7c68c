// The base image of one arena in the host's own address space. Its pages are
// copied back over a domain's, and not mapped, so it needs no file: the next
// domain takes no page faults, and has no more mappings than one that booted.
#ifndef DONKY_MONITOR_ARENA_IMAGE_H_
#define DONKY_MONITOR_ARENA_IMAGE_H_

#include "donky-core/monitor/snapshot.h"

namespace donky {

struct ArenaImage {
  // Null if the snapshot's file cannot be read.
  static std::shared_ptr<const ArenaImage> From(const Snapshot& snapshot);

  // As in the snapshot.
  DomainKind kind;
  Range arena;
  Layout layout;
  std::vector<AddressSpace::Region> regions;
  SavedState state;

  // The pages that would not be right if they were only emptied, in ascending
  // order. Their offsets are in `bytes`.
  std::vector<FileMapping> saved;
  std::vector<char> bytes;
};

}  // namespace donky

#endif  // DONKY_MONITOR_ARENA_IMAGE_H_

// The monitor's record of a domain's pages: which are mapped, with what
// protection, and which count against its limit. Pure: it makes no system call.
#ifndef DONKY_MONITOR_ADDRESS_SPACE_H_
#define DONKY_MONITOR_ADDRESS_SPACE_H_

#include <optional>
#include <span>
#include <vector>

#include "donky-core/monitor/account.h"

namespace donky {

class AddressSpace {
 public:
  // What the domain may do to a page.
  enum class Use : uint8_t {
    kFree,
    kOwn,
    // Placed by the loader. It may only take rights away.
    kPinned,
    // A context's, or a region's. It may change nothing.
    kLocked,
  };

  struct Page {
    Use use = Use::kFree;
    int prot = 0;
    // Writable now, or at some time since it was last emptied.
    bool charged = false;
    // From a checkpoint, so discarding it would bring the old bytes back.
    bool from_file = false;
    // Other domains may be able to read it, so the domain may change nothing.
    bool is_public = false;
    // Which mmap() put it there. The kernel may never merge two pieces, so
    // neither does the record, and it has no fewer regions than the kernel has.
    uint64_t piece = 0;

    bool operator==(const Page&) const = default;
  };

  enum class Verdict : uint8_t {
    kDone,
    kDenied,
    kOverMemoryLimit,
    kTooManyRegions,
    kTooManyPieces,
  };

  // A change happens whole or not at all. The flags say what the caller must
  // now do to the real pages.
  struct Effect {
    Verdict verdict = Verdict::kDenied;
    bool protection_changed = false;
    bool held_data = false;
    // The range is a new piece, to be mapped afresh.
    bool replaced = false;
  };

  struct Region {
    Range range;
    Page page;
  };

  // `memory` follows the bytes charged, and `pieces` the runs of one piece.
  AddressSpace(Range arena, size_t max_regions, Reservation memory,
               Reservation pieces = {});

  // For the domain. Ranges must be whole pages inside the arena.
  Effect Map(Range range, int prot);
  Effect Unmap(Range range);
  Effect Protect(Range range, int prot);
  Effect Discard(Range range);

  // For the monitor. Place() gives the range a new piece, unless `page` has
  // one.
  Verdict Place(Range range, Page page);
  // For a new record. `regions` are another's, for the whole of the same arena.
  Verdict Assign(std::span<const Region> regions);
  // Whether the pages are all free or the domain's own.
  bool IsReplaceable(Range range) const;

  // `hint` if it is free, or else the highest place with room.
  std::optional<uintptr_t> FindFree(uintptr_t hint, size_t size) const;

  // The runs of like pages in `range`, cut to it.
  std::vector<Region> Regions(Range range) const;

  Page At(uintptr_t address) const;
  Range arena() const { return arena_; }
  size_t charged() const { return memory_.amount(); }
  size_t max_regions() const { return max_regions_; }
  size_t regions() const { return edges_.size(); }
  size_t pieces() const { return pieces_.amount(); }

 private:
  using Edge = std::pair<uintptr_t, Page>;
  using Edges = std::vector<Edge>;

  // The first edge that is above `address`.
  Edges::const_iterator Above(uintptr_t address) const;
  bool Holds(Range range) const;
  template <typename Test>
  bool AnyPage(Range range, Test test) const;
  template <typename Change>
  Effect Update(Range range, Change change);
  template <typename Change>
  Effect Empty(Range range, Change change);

  Range arena_;
  size_t max_regions_;
  Reservation memory_;
  Reservation pieces_;
  uint64_t last_piece_ = 0;
  // Each entry describes the pages up to the next, and differs from it. A
  // tree would take over twice the memory, in each of thousands of domains.
  Edges edges_;
};

}  // namespace donky

#endif  // DONKY_MONITOR_ADDRESS_SPACE_H_

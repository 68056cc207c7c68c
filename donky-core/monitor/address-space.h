// The monitor's record of a domain's pages: which are mapped, with what
// protection, and which count against its limit. Pure: it makes no system call.
#ifndef DONKY_MONITOR_ADDRESS_SPACE_H_
#define DONKY_MONITOR_ADDRESS_SPACE_H_

#include <map>
#include <optional>
#include <vector>

#include "donky-core/monitor/base.h"

namespace donky {

class AddressSpace {
 public:
  struct Page {
    int prot = 0;
    bool mapped = false;
    // Writable now, or at some time since it was last emptied.
    bool charged = false;
    // Placed by the loader. The domain may only take rights away.
    bool pinned = false;

    bool operator==(const Page&) const = default;
  };

  enum class Verdict : uint8_t {
    kDone,
    kDenied,
    kOverMemoryLimit,
    kTooManyRegions
  };

  // A change happens whole or not at all. The flags say what the caller must
  // now do to the real pages.
  struct Outcome {
    Verdict verdict = Verdict::kDenied;
    bool protection_changed = false;
    bool held_data = false;
  };

  struct Region {
    Range range;
    int prot;
  };

  AddressSpace(Range arena, size_t memory_limit, size_t max_regions);

  // Ranges must be whole pages inside the arena; others are denied.
  Outcome Pin(Range range, int prot);
  Outcome Map(Range range, int prot);
  Outcome Unmap(Range range);
  Outcome Protect(Range range, int prot);
  Outcome Discard(Range range);

  // `hint` if it is free, or else the highest place with room.
  std::optional<uintptr_t> FindFree(uintptr_t hint, size_t size) const;

  // The runs of accessible pages.
  std::vector<Region> Accessible() const;

  const Page& At(uintptr_t address) const;
  size_t charged() const { return charged_; }
  size_t memory_limit() const { return memory_limit_; }
  size_t max_regions() const { return max_regions_; }
  size_t regions() const { return edges_.size(); }

 private:
  bool Holds(Range range) const;
  template <typename Change>
  Outcome Update(Range range, Change change);

  Range arena_;
  size_t memory_limit_;
  size_t max_regions_;
  size_t charged_ = 0;
  // Each entry describes the pages up to the next, and differs from it.
  std::map<uintptr_t, Page> edges_;
};

}  // namespace donky

#endif  // DONKY_MONITOR_ADDRESS_SPACE_H_

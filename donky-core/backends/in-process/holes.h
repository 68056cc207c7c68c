// V8 leaves a dozen small holes in its read-only heap, so that a use of the
// objects in them faults. They would be a third of a tenant's mappings, and of
// the system calls that restore it. Linux 6.13 can make pages fault inside a
// mapping, as guard pages. A hole that has those is folded: it takes its
// neighbours' protection, and the three become one mapping.
//
//   in the record   | read-only | none  | read-only |
//   in the kernel   | read-only  (guard)  read-only |
#ifndef DONKY_BACKENDS_IN_PROCESS_HOLES_H_
#define DONKY_BACKENDS_IN_PROCESS_HOLES_H_

#include "donky-core/monitor/address-space.h"

namespace donky {

class Holes {
 public:
  // Puts guard pages in the holes in and beside `range`, and returns the holes
  // that had none. The caller makes them readable. An older kernel folds none.
  std::vector<Range> Fold(const AddressSpace& space, Range range);
  // Before `range` changes: each hole in or beside it becomes an inaccessible
  // mapping again. Sets errno if it fails.
  bool Unfold(Range range);
  // For pages that are all inaccessible, and have no file among them.
  bool RemoveAllGuards();

  bool IsFolded(Range range) const {
    return std::ranges::count(folded_, range) != 0;
  }
  size_t count() const { return folded_.size(); }

 private:
  std::vector<Range> folded_;
};

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_HOLES_H_

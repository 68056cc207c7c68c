// Restoring a domain, and closing it again, take time for each page that it has
// in memory, and most calls touch few of them. So a domain that keeps being
// evicted gets back only the chunks that it has lately used. Touching another
// is a fault, which adds that chunk. Pure.
#ifndef DONKY_BACKENDS_IN_PROCESS_WORKING_SET_H_
#define DONKY_BACKENDS_IN_PROCESS_WORKING_SET_H_

#include <set>
#include <vector>

#include "donky-core/monitor/base.h"

namespace donky {

class WorkingSet {
 public:
  static constexpr size_t kChunk = 64 * kKiB;
  // A fault costs as much as restoring a few chunks. Beyond this many, the set
  // is the whole domain.
  static constexpr size_t kMaxChunks = 64;
  // The set is emptied for this restoring, and then once in each period.
  static constexpr uint64_t kFirstEmptied = 4;
  static constexpr uint64_t kPeriod = 128;

  // Before each restoring. Returns whether the set has been emptied.
  bool Age();
  // Returns what the set has gained, which may be nothing or all addresses.
  Range Add(uintptr_t address);
  // As Add(), but the chunk stays when the set is emptied.
  void Hold(uintptr_t address);

  // The parts of `range` that are in the set.
  std::vector<Range> Clip(Range range) const;
  // The most mappings that opening only the set can add.
  size_t edges() const { return whole_ ? 0 : 2 * chunks_.size(); }

 private:
  bool whole_ = true;
  uint64_t age_ = 0;
  std::set<uintptr_t> chunks_;
  std::set<uintptr_t> held_;
};

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_WORKING_SET_H_

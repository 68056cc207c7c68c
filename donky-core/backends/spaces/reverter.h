// Works out the orders that undo a space's writes, for a reset that keeps the
// space. Pure.
//
// A page that is discarded costs a fault when the domain next writes it, and
// one call writes much the same pages as the last. So the agent overwrites them
// with the checkpoint's bytes instead, from a read-only view of its file.
#ifndef DONKY_BACKENDS_SPACES_REVERTER_H_
#define DONKY_BACKENDS_SPACES_REVERTER_H_

#include <vector>

#include "donky-core/backends/spaces/protocol.h"
#include "donky-core/monitor/backend.h"

namespace donky::spaces {

class Reverter {
 public:
  // The most that an idle space keeps of what it has written.
  static constexpr size_t kMaxKept = 8 * kMiB;
  // Every so many times it keeps nothing, so that a page which one call wrote
  // is not copied for ever.
  static constexpr uint64_t kPeriod = 128;

  // `helper_data` is all that the helper program can write of its own.
  Reverter(Range helper_data, std::span<const FileMapping> saved)
      : helper_data_(helper_data), saved_(saved.begin(), saved.end()) {}

  // For a space in which no domain has run yet. They take the checkpoint's
  // file. There are none if that is too large.
  std::vector<Order> FirstOrders() const;

  // `space` has the protections that the pages will have by then.
  std::vector<Order> Revert(std::span<const Range> written,
                            const AddressSpace& space);

 private:
  void Overwrite(Range range, std::vector<Order>* orders) const;

  const Range helper_data_;
  const std::vector<FileMapping> saved_;
  uint64_t times_ = 0;
};

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_REVERTER_H_

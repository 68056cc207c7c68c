// A domain's range of addresses.
#ifndef DONKY_MONITOR_ARENA_H_
#define DONKY_MONITOR_ARENA_H_

#include "donky-core/monitor/backend.h"
#include "donky-core/monitor/processor.h"

namespace donky {

constexpr size_t kMinArenaSize = 4 * kArenaUnit;

class Arena : Immovable {
 public:
  Arena() = default;
  // For a clone, which has a page table of its own.
  explicit Arena(Range range) : range_(range) {}
  ~Arena();

  // `size` is a whole number of units. Reserves inaccessible pages in the host.
  bool Reserve(size_t size, donky_error* error);
  // For a domain with a page table of its own. Places are taken in turn, so
  // that a stray pointer from a neighbour is unlikely to be valid there.
  void Choose(size_t size);

  Range range() const { return range_; }

  // Between two domains. See Backend::Park().
  std::unique_ptr<Backend> parked;

 private:
  Range range_;
  bool reserved_ = false;
  // Of the host's addresses, where those have a quota.
  Reservation share_;
};

}  // namespace donky

#endif  // DONKY_MONITOR_ARENA_H_

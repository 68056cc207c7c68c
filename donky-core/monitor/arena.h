// A domain's range of addresses, reserved in the host whatever the backend. No
// address is then valid in two places, so a stray pointer always faults.
#ifndef DONKY_MONITOR_ARENA_H_
#define DONKY_MONITOR_ARENA_H_

#include "donky-core/monitor/base.h"

namespace donky {

// V8's sandbox takes 96 GiB of this.
constexpr size_t kArenaSize = 120 * kGiB;

class Arena : Immovable {
 public:
  Arena() = default;
  ~Arena();

  // Reserves inaccessible pages at a random place.
  bool Reserve(donky_error* error);
  Range range() const { return range_; }

 private:
  Range range_;
};

}  // namespace donky

#endif  // DONKY_MONITOR_ARENA_H_

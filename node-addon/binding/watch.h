// Looks at running turns from another thread, for their CPU budgets and polls.
#ifndef DONKY_NODE_ADDON_BINDING_WATCH_H_
#define DONKY_NODE_ADDON_BINDING_WATCH_H_

#include "node-addon/binding/channel.h"

namespace donky {

// Watches `turn` for as long as it lives. It costs nothing if the turn has
// neither a budget nor polls.
class Watch {
 public:
  Watch(donky_domain* domain, const Turn& turn,
        donky_cancellation* cancellation);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

 private:
  static void Patrol();
  bool IsNeeded() const { return turn_.cpu_limit_ns != 0 || turn_.polled; }
  void Tick();

  donky_domain* domain_;
  const Turn& turn_;
  donky_cancellation* cancellation_;
  uint64_t ticks_ = 0;
};

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_WATCH_H_

// Finds out whether a thread that waits for a domain's context would wait for
// ever, because those who hold them all are waiting too. Pure.
#ifndef DONKY_MONITOR_WAITS_H_
#define DONKY_MONITOR_WAITS_H_

#include <atomic>
#include <vector>

#include "donky-core/monitor/base.h"
#include "donky-core/monitor/mutex.h"

namespace donky {

class Waits : Immovable {
 public:
  // A domain, known by the count of its contexts.
  using Pool = const std::atomic<size_t>*;

  struct Waiter {
    Pool wanted;
    // It holds one context of each.
    std::vector<Pool> held;
  };

  // Returns false, in place of beginning, if it would be a deadlock.
  bool Begin(const Waiter* waiter);
  void End(const Waiter* waiter);

 private:
  Mutex mutex_;
  std::vector<const Waiter*> waiters_ GUARDED_BY(mutex_);
};

}  // namespace donky

#endif  // DONKY_MONITOR_WAITS_H_

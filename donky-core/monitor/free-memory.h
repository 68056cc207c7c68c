// Whether the machine has memory for another domain.
//
// What a domain really takes is far from its own count: it shares pages with an
// image, and the kernel keeps tables, stacks and records for it. So the monitor
// asks the kernel how much is left, and starts no domain that would cut into a
// reserve. The reserve lets the host and the other domains go on working. What
// they allocate beyond it is for their own limits to bound.
#ifndef DONKY_MONITOR_FREE_MEMORY_H_
#define DONKY_MONITOR_FREE_MEMORY_H_

#include <string>

#include "donky-core/monitor/base.h"
#include "donky-core/monitor/mutex.h"

namespace donky {

class FreeMemory : Immovable {
 public:
  static FreeMemory& Get();

  // /proc and /sys are looked for in `root`.
  explicit FreeMemory(std::string root) : root_(std::move(root)) {}

  // Before each new domain. Fails with DONKY_LIMIT, naming the limit.
  bool Admit(Nanos now, donky_error* error);

 private:
  const std::string root_;
  Mutex mutex_;
  // Asking takes a good part of a start's time. So an answer serves for a
  // while, and for as many domains as surely fit in it.
  size_t starts_left_ GUARDED_BY(mutex_) = 0;
  Nanos expiry_ GUARDED_BY(mutex_) = 0;
};

}  // namespace donky

#endif  // DONKY_MONITOR_FREE_MEMORY_H_

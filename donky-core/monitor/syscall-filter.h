// All that the monitor knows of a domain's filter. filter/ has the rest.
#ifndef DONKY_MONITOR_SYSCALL_FILTER_H_
#define DONKY_MONITOR_SYSCALL_FILTER_H_

#include <span>

#include "donky-core/monitor/bridge.h"
#include "donky-core/monitor/descriptors.h"

namespace donky {

// It never changes, so any thread may ask it.
class SyscallFilter : Immovable {
 public:
  virtual ~SyscallFilter() = default;

  // The calls that take no argument and are always allowed.
  virtual std::span<const uint32_t> admitted() const = 0;

  // Copies the call's arguments out of `in` and `bridge`, decides, and makes
  // the call with the same copy. Returns its result, or -errno. No lock may be
  // held: it runs host code.
  virtual int64_t Serve(donky_id domain, uint32_t number, const donky_words& in,
                        Bridge* bridge, Descriptors* descriptors) const = 0;
};

}  // namespace donky

#endif  // DONKY_MONITOR_SYSCALL_FILTER_H_

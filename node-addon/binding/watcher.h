// The one thread that keeps time for all channels. Deadlines cannot be timers
// of the event loop, because they must hold while that is blocked.
//
// Lock order: a channel's mutex, and then the watcher's.
#ifndef DONKY_NODE_ADDON_BINDING_WATCHER_H_
#define DONKY_NODE_ADDON_BINDING_WATCHER_H_

#include <chrono>
#include <memory>

namespace donky {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;

class Watched {
 public:
  // On the watcher's thread, when its alarm is due. It may come early.
  virtual void Check() = 0;

 protected:
  ~Watched() = default;
};

namespace watcher {

inline constexpr std::chrono::milliseconds kTick{5};

// Returns the `attention` doorbell for domains, or -1 if there is no thread or
// no pipe to be had. A ring makes every alarm up to NextTick() due.
int Start();

// Ticks are the same for all, so that they cost one wake-up together.
Time NextTick(Time now);

// Replaces the alarm at `from`. Time::max() is none.
void MoveAlarm(const Watched* key, std::weak_ptr<Watched> watched, Time from,
               Time to);

}  // namespace watcher
}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_WATCHER_H_

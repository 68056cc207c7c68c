// Notices a space that runs when nothing has been asked of it.
//
// Hijacked code can hand the turn back to the host and go on running, where no
// call's deadline would stop it. So the kernel signals one thread of the host's
// whenever a space has used some more CPU time, and that thread looks whether
// the space has had any work since the last signal. An idle space costs
// nothing.
#ifndef DONKY_BACKENDS_SPACES_RUNAWAY_WATCH_H_
#define DONKY_BACKENDS_SPACES_RUNAWAY_WATCH_H_

#include <atomic>
#include <functional>

#include "donky-core/monitor/base.h"

namespace donky::spaces {

class RunawayWatch : Immovable {
 public:
  // Between these the space has work: a context's turn, or the agent's.
  void BeginWork() { work_.fetch_add(kBegun + 1, std::memory_order_relaxed); }
  void EndWork() { work_.fetch_sub(1, std::memory_order_relaxed); }

  RunawayWatch() = default;
  ~RunawayWatch() { Stop(); }

  // `on_runaway` is called on the watching thread, and must not wait.
  bool Start(clockid_t cpu_clock, std::function<void()> on_runaway,
             donky_error* error);
  // When it returns, `on_runaway` is not running and never will.
  void Stop();

 private:
  static constexpr uint64_t kBegun = uint64_t{1} << 32;

  static void* Watch(void* unused);
  void Look();

  // How much work has ever begun, in units of kBegun, and how much is going on.
  std::atomic<uint64_t> work_ = 0;
  uint64_t last_seen_ = 0;
  int strikes_ = 0;
  std::function<void()> on_runaway_;
  timer_t timer_{};
};

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_RUNAWAY_WATCH_H_

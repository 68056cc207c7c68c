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
#include <set>

#include "donky-core/monitor/base.h"
#include "donky-core/monitor/mutex.h"

namespace donky::spaces {

class RunawayWatch : Immovable {
 public:
  // Between these the space has work: an active context's, or the agent's.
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
  void Look() REQUIRES(mutex_);

  [[clang::no_destroy]] static inline Mutex mutex_;
  // The watching thread: 0 before it is started, and -1 until it runs.
  static inline pid_t thread_ GUARDED_BY(mutex_) = 0;
  [[clang::no_destroy]] static inline std::condition_variable started_;
  // A signal may come after its watch has gone.
  [[clang::no_destroy]] static inline std::set<void*> watches_
      GUARDED_BY(mutex_);

  // How much work has ever begun, in units of kBegun, and how much is going on.
  std::atomic<uint64_t> work_ = 0;
  uint64_t last_seen_ GUARDED_BY(mutex_) = 0;
  int strikes_ GUARDED_BY(mutex_) = 0;
  std::function<void()> on_runaway_ GUARDED_BY(mutex_);
  timer_t timer_ GUARDED_BY(mutex_){};
};

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_RUNAWAY_WATCH_H_

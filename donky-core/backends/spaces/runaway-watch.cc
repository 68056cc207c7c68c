#include "donky-core/backends/spaces/runaway-watch.h"

#include <pthread.h>

#include <cerrno>
#include <csignal>
#include <set>

#include "donky-core/monitor/mutex.h"

namespace donky::spaces {
namespace {

// It goes to the watching thread alone, which blocks it, so no handler runs.
constexpr int kSignal = 61;
constexpr Nanos kInterval = 10 * kMillisecond;
// A context spins for a moment after its turn. If the machine stalls just then,
// that can look like any amount of CPU time, but it is only one signal.
constexpr int kMaxStrikes = 5;

struct Watcher {
  Mutex mutex;
  std::condition_variable started;
  bool starting GUARDED_BY(mutex) = false;
  pid_t thread GUARDED_BY(mutex) = 0;
  // A signal may come after its watch has gone.
  std::set<void*> watches GUARDED_BY(mutex);
};

[[clang::no_destroy]] Watcher watcher;

}  // namespace

bool RunawayWatch::Start(clockid_t cpu_clock, std::function<void()> on_runaway,
                         donky_error* error) {
  Lock lock(watcher.mutex);
  if (!watcher.starting) {
    if (const int failure = StartQuietThread(Watch, nullptr)) {
      return FailErrno(error, failure, "start a thread to watch the domains");
    }
    watcher.starting = true;
  }
  while (watcher.thread == 0) lock.Wait(watcher.started);

  sigevent event{};
  event.sigev_value.sival_ptr = this;
  event.sigev_signo = kSignal;
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = watcher.thread;
  const char* const action = "watch the domain's CPU time (see ulimit -i)";
  if (timer_create(cpu_clock, &event, &timer_) != 0) {
    return FailErrno(error, errno, action);
  }
  on_runaway_ = std::move(on_runaway);
  watcher.watches.insert(this);
  const itimerspec period{{0, kInterval}, {0, kInterval}};
  return timer_settime(timer_, 0, &period, nullptr) == 0 ||
         FailErrno(error, errno, action);
}

void RunawayWatch::Stop() {
  const Lock lock(watcher.mutex);
  if (watcher.watches.erase(this) != 0) timer_delete(timer_);
}

void* RunawayWatch::Watch(void* /*unused*/) {
  pthread_setname_np(pthread_self(), "donky-runaways");
  {
    const Lock lock(watcher.mutex);
    watcher.thread = gettid();
  }
  watcher.started.notify_all();
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, kSignal);
  for (;;) {
    siginfo_t info{};
    if (sigwaitinfo(&wanted, &info) < 0 || info.si_code != SI_TIMER) continue;
    const Lock lock(watcher.mutex);
    if (watcher.watches.contains(info.si_value.sival_ptr)) {
      static_cast<RunawayWatch*>(info.si_value.sival_ptr)->Look();
    }
  }
}

void RunawayWatch::Look() {
  const uint64_t work = work_;
  const bool idle =
      std::exchange(last_seen_, work) == work && work % kBegun == 0;
  strikes_ = idle ? strikes_ + 1 : 0;
  if (strikes_ == kMaxStrikes) on_runaway_();
}

}  // namespace donky::spaces

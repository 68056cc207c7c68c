#include "donky-core/backends/spaces/runaway-watch.h"

#include <pthread.h>

#include <cerrno>
#include <csignal>

namespace donky::spaces {
namespace {

// It goes to the watching thread alone, which blocks it, so no handler runs.
constexpr int kSignal = 61;
constexpr Nanos kInterval = 10 * kMillisecond;
// A context spins for a moment after its turn. If the machine stalls just then,
// that can look like any amount of CPU time, but it is only one signal.
constexpr int kMaxStrikes = 5;

}  // namespace

bool RunawayWatch::Start(clockid_t cpu_clock, std::function<void()> on_runaway,
                         donky_error* error) {
  Lock lock(mutex_);
  if (thread_ == 0) {
    if (const int failure = StartQuietThread(Watch, nullptr)) {
      return FailErrno(error, failure, "start a thread to watch the domains");
    }
    thread_ = -1;
  }
  while (thread_ < 0) lock.Wait(started_);

  sigevent event{};
  event.sigev_value.sival_ptr = this;
  event.sigev_signo = kSignal;
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = thread_;
  const char* const action = "watch the domain's CPU time (see ulimit -i)";
  if (timer_create(cpu_clock, &event, &timer_) != 0) {
    return FailErrno(error, errno, action);
  }
  on_runaway_ = std::move(on_runaway);
  watches_.insert(this);
  const itimerspec period{{0, kInterval}, {0, kInterval}};
  return timer_settime(timer_, 0, &period, nullptr) == 0 ||
         FailErrno(error, errno, action);
}

void RunawayWatch::Stop() {
  const Lock lock(mutex_);
  if (watches_.erase(this) != 0) timer_delete(timer_);
}

void* RunawayWatch::Watch(void* /*unused*/) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, kSignal);
  // AddressSanitizer gives a new thread its creator's mask, whatever was asked.
  pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  pthread_setname_np(pthread_self(), "donky-runaways");
  {
    const Lock lock(mutex_);
    thread_ = gettid();
  }
  started_.notify_all();
  for (;;) {
    siginfo_t info{};
    if (sigwaitinfo(&wanted, &info) < 0 || info.si_code != SI_TIMER) continue;
    const Lock lock(mutex_);
    if (watches_.contains(info.si_value.sival_ptr)) {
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

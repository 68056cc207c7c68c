#include "donky-core/backends/in-process/watchdog.h"

#include <pthread.h>

#include <csignal>
#include <map>

#include "donky-core/monitor/mutex.h"
#include "donky-core/monitor/processor.h"

namespace donky {
namespace {

// A signal that finds the thread outside its domain does nothing.
constexpr Nanos kRetryInterval = kMillisecond;
// The deadline of a thread that runs a domain without one.
constexpr Nanos kUnbounded = kNever - 1;

struct Watchdog {
  Mutex mutex;
  std::condition_variable changed;
  std::map<Deadline*, pid_t> threads GUARDED_BY(mutex);
  // No deadline is earlier than this. Written under `mutex`.
  std::atomic<Nanos> next_scan = kNever;
};

// Never freed: its thread runs until the process ends.
Watchdog* watchdog = nullptr;

void Scan(Nanos now) REQUIRES(watchdog->mutex) {
  // A thread that sets a deadline either sees this store or is seen below.
  watchdog->next_scan = kNever;
  Nanos next = kNever;
  for (const auto& [thread, id] : watchdog->threads) {
    Nanos deadline = *thread;
    if (deadline <= now) {
      tgkill(getpid(), id, kTimeoutSignal);
      deadline = now + kRetryInterval;
    }
    next = std::min(next, deadline);
  }
  watchdog->next_scan = next;
}

void* Run(void* /*unused*/) {
  pthread_setname_np(pthread_self(), "donky-watchdog");
  Lock lock(watchdog->mutex);
  for (;;) {
    const Nanos now = Now();
    if (watchdog->next_scan <= now) Scan(now);
    lock.WaitFor(watchdog->changed,
                 std::min(watchdog->next_scan - now, 3600 * kSecond));
  }
}

[[gnu::noinline]] void ScanBy(Nanos deadline) {
  const Lock lock(watchdog->mutex);
  watchdog->next_scan = std::min<Nanos>(watchdog->next_scan, deadline);
  watchdog->changed.notify_one();
}

}  // namespace

bool StartWatchdog(donky_error* error) {
  if (watchdog != nullptr) return true;
  watchdog = new Watchdog;
  const int failure = StartQuietThread(Run, nullptr);
  if (failure == 0) return true;
  delete std::exchange(watchdog, nullptr);
  return FailErrno(error, failure, "start the watchdog thread");
}

void Watch(Deadline* deadline) {
  const Lock lock(watchdog->mutex);
  watchdog->threads[deadline] = gettid();
}

void Unwatch(Deadline* deadline) {
  const Lock lock(watchdog->mutex);
  watchdog->threads.erase(deadline);
}

void SetDeadline(Deadline* deadline, Nanos time) {
  StoreAndFence(deadline, std::min(time, kUnbounded));
  if (time < watchdog->next_scan.load(std::memory_order_relaxed)) ScanBy(time);
}

void InterruptNow(Deadline* deadline) {
  const Lock lock(watchdog->mutex);
  if (!watchdog->threads.contains(deadline)) return;
  Nanos time = *deadline;
  if (time != kNever && time != 0 &&
      deadline->compare_exchange_strong(time, 0)) {
    watchdog->next_scan = 0;
    watchdog->changed.notify_one();
  }
}

}  // namespace donky

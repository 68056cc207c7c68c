#include "donky-core/backends/in-process/watchdog.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <map>
#include <mutex>

namespace donky {
namespace {

// A signal that finds the thread outside its domain does nothing.
constexpr Nanos kRetryInterval = kMillisecond;
// The deadline of a thread that runs a domain without one.
constexpr Nanos kUnbounded = kNever - 1;

struct Watchdog {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<GateThread*, pid_t> threads;
  // No deadline is earlier than this. Written under `mutex`.
  std::atomic<Nanos> next_scan = kNever;
};

// Never freed: its thread runs until the process ends.
Watchdog* watchdog = nullptr;

void Scan(Nanos now) {
  // A thread that sets a deadline either sees this store or is seen below.
  watchdog->next_scan = kNever;
  Nanos next = kNever;
  for (const auto& [thread, id] : watchdog->threads) {
    Nanos deadline = thread->deadline;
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
  std::unique_lock lock(watchdog->mutex);
  for (;;) {
    const Nanos now = Now();
    if (watchdog->next_scan <= now) Scan(now);
    if (watchdog->next_scan >= kUnbounded) {
      watchdog->changed.wait(lock);
    } else {
      watchdog->changed.wait_for(
          lock, std::chrono::nanoseconds(watchdog->next_scan - now));
    }
  }
}

void ScanBy(Nanos deadline) {
  if (deadline >= watchdog->next_scan || deadline >= kUnbounded) return;
  const std::scoped_lock lock(watchdog->mutex);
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

void Watch(GateThread* thread) {
  const std::scoped_lock lock(watchdog->mutex);
  watchdog->threads[thread] = gettid();
}

void Unwatch(GateThread* thread) {
  const std::scoped_lock lock(watchdog->mutex);
  watchdog->threads.erase(thread);
}

void SetDeadline(GateThread* thread, Nanos deadline) {
  thread->deadline = std::min(deadline, kUnbounded);
  ScanBy(deadline);
}

void Hasten(GateThread* thread) {
  Nanos deadline = thread->deadline;
  if (deadline != kNever && deadline != 0 &&
      thread->deadline.compare_exchange_strong(deadline, 0)) {
    ScanBy(0);
  }
}

}  // namespace donky

#include "donky-core/backends/spaces/runner.h"

#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "donky-core/backends/signal-frame.h"

namespace donky::spaces {
namespace {

using Why = Stop::Why;

// How long a context may ignore interrupts: for kPatience, or for
// kLeastPatience if its space has used kCpuPatience meanwhile. Only the host's
// naps are added up, so that a stall of the whole machine counts as one.
constexpr Nanos kPatience = 2 * kSecond;
constexpr Nanos kLeastPatience = 100 * kMillisecond;
constexpr Nanos kCpuPatience = 500 * kMillisecond;

}  // namespace

ThreadRunner::~ThreadRunner() {
  const std::scoped_lock lock(spinner_->mutex);
  spinner_->control = nullptr;
}

bool ThreadRunner::Activate(Nanos* /*waited*/, donky_error* /*error*/) {
  interrupted_ = false;
  return true;
}

void ThreadRunner::PopFrame() {
  if (pushes_ > 0) {
    pushes_--;
  } else {
    pops_++;
  }
}

void ThreadRunner::Interrupt() {
  interrupted_ = true;
  // Changing the word also stops a host thread that is about to sleep on it.
  uint32_t asleep = kDomainsTurn | kAsleep;
  if (control_->turn.compare_exchange_strong(asleep, kDomainsTurn)) {
    syscall(SYS_futex, &control_->turn, FUTEX_WAKE, INT32_MAX);
  }
}

Stop ThreadRunner::Resume(Nanos deadline) {
  if (process_->killed()) return {process_->fate()};
  // A context that keeps yielding would never be caught by a signal.
  if (interrupted_ || (deadline != kNever && Now() >= deadline)) {
    interrupted_ = false;
    return {Why::kInterrupted};
  }
  if (process_->has_deferred_orders()) {
    control_->advice = Advice::kYield;
    if (!process_->Run({})) return {process_->fate()};
  }
  const RunawayWatch::Work work(process_->watch());
  PassTurnToDomain();
  StopLastSpinner();
  if (!SpinForTurn(*control_, kHostsTurn, process_->spin_cycles(),
                   [] { return true; })) {
    const Why why = SleepForTurn(deadline);
    if (why != Why::kYield) return {why};
  }
  return ReadReport();
}

// The last context would hold the core that this one needs. It is told only
// when this one has been woken, because a core that has gone idle is slow to
// wake.
void ThreadRunner::StopLastSpinner() {
  static thread_local std::shared_ptr<Spinner> last;
  if (last == spinner_) return;
  if (const std::shared_ptr<Spinner> other = std::exchange(last, spinner_)) {
    const std::scoped_lock lock(other->mutex);
    if (other->control != nullptr) other->control->advice = Advice::kSleep;
  }
}

void ThreadRunner::PassTurnToDomain() {
  control_->interrupt.store(false, std::memory_order_relaxed);
  control_->advice.store(Advice::kSpin, std::memory_order_relaxed);
  control_->thread_pointer = std::exchange(thread_pointer_, 0);
  control_->pops = std::exchange(pops_, 0);
  control_->pushes = std::exchange(pushes_, 0);
  if (PassTurn(control_, kDomainsTurn)) {
    syscall(SYS_futex, &control_->turn, FUTEX_WAKE, 1);
  }
}

Why ThreadRunner::SleepForTurn(Nanos deadline) {
  Nanos next_check = Now() + kLivenessInterval;
  Nanos next_signal = deadline;
  // Both are since the first signal.
  Nanos ignored = 0;
  Nanos cpu_limit = kNever;
  int stopped = 0;
  for (;;) {
    const uint32_t asleep = AnnounceSleep(control_, kHostsTurn);
    const Nanos now = Now();
    // A context that crashes passes the turn and then exits.
    const bool died =
        process_->killed() || (now >= next_check && process_->HasDied());
    if (IsTurn(*control_, kHostsTurn)) return Why::kYield;
    if (died) return process_->fate();
    if (now >= next_check) {
      if (StaysStopped(process_->pid(), &stopped)) return Why::kSuspended;
      next_check = now + kLivenessInterval;
    }

    if (now >= next_signal || (interrupted_ && ignored == 0)) {
      const Nanos cpu = TimeOn(process_->cpu_clock());
      cpu_limit = std::min(cpu_limit, cpu + kCpuPatience);
      if (ignored >= (cpu < cpu_limit ? kPatience : kLeastPatience)) {
        return Why::kUnresponsive;
      }
      control_->interrupt = true;
      if (!process_->Interrupt(thread_) && errno == ETIMEDOUT) {
        return process_->fate();
      }
      const Nanos pause = std::clamp(ignored, kMillisecond, kLivenessInterval);
      ignored += pause;
      next_signal = Now() + pause;
    }
    const timespec nap{0, std::min(next_signal, next_check) - now};
    syscall(SYS_futex, &control_->turn, FUTEX_WAIT, asleep, &nap);
  }
}

Stop ThreadRunner::ReadReport() {
  const Report report = control_->report;
  if (report == Report::kYield) return {};
  if (report == Report::kInterrupted) {
    interrupted_ = false;
    return {Why::kInterrupted};
  }
  const int signal = control_->signal;
  if (std::ranges::count(kFaultSignals, signal) == 0) {
    return {Why::kCrash, SIGSEGV};
  }
  const Why why = report == Report::kFault ? Why::kFault : Why::kCrash;
  const uint32_t access = control_->access;
  if (access == DONKY_ACCESS_NONE || access > DONKY_ACCESS_EXECUTE) {
    return {why, signal};
  }
  return {why, signal, static_cast<donky_access>(access), control_->address};
}

}  // namespace donky::spaces

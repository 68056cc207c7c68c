#include "donky-core/backends/spaces/runner.h"

#include <sched.h>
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
  spinner_->control = nullptr;
  while (spinner_->users != 0) sched_yield();
}

bool ThreadRunner::Activate(Nanos* /*waited*/, donky_error* /*error*/) {
  interrupted_ = false;
  process_->watch()->BeginWork();
  return true;
}

void ThreadRunner::Deactivate() {
  started_ = false;
  process_->watch()->EndWork();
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

void ThreadRunner::Start() {
  PassTurnToDomain(kDetached);
  started_ = true;
}

std::optional<Stop> ThreadRunner::Peek() const {
  if (!IsTurn(*control_, kHostsTurn)) return std::nullopt;
  return ReadReport();
}

Stop ThreadRunner::Resume(Nanos deadline) {
  if (process_->killed()) return {process_->fate()};
  if (std::exchange(started_, false)) {
    control_->turn &= ~kDetached;
  } else {
    // A context that keeps yielding would never be caught by a signal.
    if (IsRaised(interrupted_) && interrupted_.exchange(false)) {
      return {Why::kInterrupted};
    }
    if (process_->has_deferred_orders()) {
      control_->advice = Advice::kYield;
      if (!process_->Run({})) return {process_->fate()};
    }
    PassTurnToDomain(0);
  }
  // A new thread's first turn outlasts any spin.
  const uint64_t cycles =
      std::exchange(is_new_, false) ? 0 : process_->spin_cycles();
  const bool came =
      SpinForTurn(*control_, kHostsTurn, cycles, [] { return true; });
  const Why why = came ? Why::kYield : SleepForTurn(deadline);
  if (why != Why::kYield) return {why};
  const Stop stop = ReadReport();
  if (stop.why == Why::kInterrupted) interrupted_ = false;
  return stop;
}

// An idle space would otherwise keep a task and a mapping for each thread that
// it has ever had.
bool ThreadRunner::End() { return EndThread(10 * kSecond); }

// A reset need not be patient, because it can replace the whole space.
bool ThreadRunner::Restart() { return EndThread(20 * kMillisecond); }

void ThreadRunner::TakeNewThread() {
  thread_ = control_->thread;
  is_new_ = true;
}

bool ThreadRunner::EndThread(Nanos patience) {
  const auto ask = [this] {
    control_->exit = true;
    PassTurnToDomain(0);
  };
  return process_->EndThread(ask, patience);
}

void ThreadRunner::PassTurnToDomain(uint32_t add) {
  static thread_local std::shared_ptr<Spinner> last;
  const bool repeated = last == spinner_;
  const uint32_t core = Core(kHostsTurn);
  control_->interrupt.store(false, std::memory_order_relaxed);
  control_->advice.store(Advice::kSpin, std::memory_order_relaxed);
  control_->repeated = repeated;
  control_->thread_pointer = std::exchange(thread_pointer_, 0);
  control_->pops = std::exchange(pops_, 0);
  control_->pushes = std::exchange(pushes_, 0);
  if ((PassTurn(control_, kDomainsTurn, core, add) & kAsleep) != 0) {
    syscall(SYS_futex, &control_->turn, FUTEX_WAKE, 1);
  }
  if (repeated) return;
  // The last context would hold the core that this one needs. It is told only
  // now, because a core that has gone idle is slow to wake.
  if (const std::shared_ptr<Spinner> other = std::exchange(last, spinner_)) {
    other->users++;
    if (Control* control = other->control) {
      control->advice.store(Advice::kSleep, std::memory_order_relaxed);
    }
    other->users--;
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

Stop ThreadRunner::ReadReport() const {
  const Report report = control_->report;
  if (report == Report::kYield) return {};
  if (report == Report::kInterrupted) return {Why::kInterrupted};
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

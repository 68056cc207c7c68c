#include "donky-core/backends/spaces/runner.h"

#include <asm/prctl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "donky-core/backends/signal-frame.h"

namespace donky::spaces {
namespace {

using Why = Stop::Why;

// How often a sleeping host looks whether the space has been killed.
constexpr Nanos kLivenessInterval = 50 * kMillisecond;
// How long a context may ignore interrupts.
constexpr Nanos kPatience = 2 * kSecond;

}  // namespace

bool ThreadRunner::Unpark(Nanos* /*waited*/, donky_error* /*error*/) {
  interrupted_ = false;
  return true;
}

void ThreadRunner::Undivert() {
  if (diverts_ > 0) {
    diverts_--;
  } else {
    undiverts_++;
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
  if (process_->killed()) return {Why::kVanished};
  // A context that keeps yielding would never be caught by a signal.
  if (interrupted_ || (deadline != kNever && Now() >= deadline)) {
    interrupted_ = false;
    return {Why::kInterrupted};
  }
  if (!PassTurnToDomain()) return {Why::kVanished};
  if (!SpinForTurn(*control_, kHostsTurn, process_->spin_cycles())) {
    const Why why = SleepForTurn(deadline);
    if (why != Why::kYield) return {why};
  }
  return ReadReport();
}

bool ThreadRunner::PassTurnToDomain() {
  uint32_t count = 0;
  if (!process_->Settle(control_, &count)) return false;
  if (thread_pointer_) {
    control_->orders[count++] = {SYS_arch_prctl,
                                 {ARCH_SET_FS, *thread_pointer_}};
    thread_pointer_.reset();
  }
  control_->interrupt.store(false, std::memory_order_relaxed);
  control_->order_count = count;
  control_->undiverts = std::exchange(undiverts_, 0);
  control_->diverts = std::exchange(diverts_, 0);
  if (PassTurn(control_, kDomainsTurn)) {
    syscall(SYS_futex, &control_->turn, FUTEX_WAKE, 1);
  }
  return true;
}

Why ThreadRunner::SleepForTurn(Nanos deadline) {
  Nanos next_check = Now() + kLivenessInterval;
  Nanos next_signal = deadline;
  Nanos first_signal = kNever;
  for (;;) {
    const uint32_t asleep = AnnounceSleep(control_, kHostsTurn);
    const Nanos now = Now();
    // A context that crashes passes the turn and then exits.
    const bool died =
        process_->killed() || (now >= next_check && process_->HasDied());
    if (IsTurn(*control_, kHostsTurn)) return Why::kYield;
    if (died) return Why::kVanished;
    if (now >= next_check) next_check = now + kLivenessInterval;

    if (now >= next_signal || (interrupted_ && first_signal == kNever)) {
      first_signal = std::min(first_signal, now);
      const Nanos ignored = now - first_signal;
      if (ignored >= kPatience) return Why::kUnresponsive;
      control_->interrupt = true;
      if (!process_->Interrupt(thread_)) next_check = now;
      next_signal = now + std::clamp(ignored, kMillisecond, kLivenessInterval);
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

// Calls into a context, and their deadlines.
#include "donky-core/monitor/context.h"

#include <pthread.h>

#include <algorithm>
#include <cinttypes>
#include <csignal>

#include "donky-core/monitor/domain.h"
#include "donky-core/monitor/registry.h"

namespace donky {
namespace {

constexpr int kMaxDepth = 512;
constexpr size_t kStackReserve = 128 * kKiB;
// One alarm could come before the domain has begun the call, or be spent on a
// nested one.
constexpr Nanos kAlarmInterval = 5 * kMillisecond;

// How long this thread has waited for keys.
thread_local Nanos waited = 0;

Nanos Clock() { return Now() - waited; }

// 0 if it is unknown.
[[gnu::cold]] uintptr_t EndOfStack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return 0;
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<uintptr_t>(lowest);
}

bool TakeResults(const donky_message& answer, uint32_t entry,
                 donky_words* words, donky_error* error) {
  if (answer.entry != DONKY_OK) {
    return Fail(error, DONKY_INVALID, "has no entry %" PRIu32, entry);
  }
  *words = answer.words;
  return true;
}

}  // namespace

bool Context::OpenCall::Cancelled() const {
  return IsCancelled(options.cancellation) ||
         std::ranges::any_of(inherited, IsCancelled);
}

bool Context::OpenCall::FailLate(donky_error* error) const {
  return Fail(error, DONKY_TIMEOUT,
              Cancelled() ? "was cancelled" : "ran past its time limit");
}

bool Context::Call(donky_id caller, uint32_t entry, donky_words* words,
                   const donky_call_options& options, donky_error* error,
                   const Cancellations& inherited) {
  donky_message message{.kind = DONKY_MESSAGE_CALL,
                        .entry = entry,
                        .peer = caller,
                        .words = *words};
  [[clang::always_inline]] if (!Transact(&message, options, error, inherited))
    return false;
  return TakeResults(message, entry, words, error);
}

bool Context::Transact(donky_message* message,
                       const donky_call_options& options, donky_error* error,
                       const Cancellations& inherited) {
  if (!domain->alive()) return domain->FailEndedEarlier(error);
  if (!callable_) {
    return Fail(error, DONKY_BUSY, "is stopped in a fault or a system call");
  }
  OpenCall call{call_, options, inherited};
  if (call.Cancelled()) return call.FailLate(error);
  if (const OpenCall* late = OverdueCall()) return late->FailLate(error);
  if (!CheckDepth(error) || !Activate(error)) return false;

  Post(message);
  if (options.timeout_ns != 0) {
    const Nanos now = Now();
    bridge.SetClock(now);
    began_ = now - waited;
    call.deadline = began_ + Bounded(options.timeout_ns);
  } else {
    bridge.ClearClock();
  }
  memory_->ForgetGrowth();
  if (message->kind < DONKY_MESSAGE_SPAWN) runner->PushFrame();
  return Complete(&call, message, error);
}

bool Context::Start(uint32_t entry, const donky_words& words, const void* data,
                    size_t size, donky_error* error) {
  if (!runner->CanStart() || DeliverableSignals() != 0) {
    return Fail(error, DONKY_UNSUPPORTED, "needs a thread for its next call");
  }
  if (!bridge.Write(data, size)) {
    return Fail(error, DONKY_LIMIT, "the data does not fit in the bridge");
  }
  if (!Activate(error)) return false;
  donky_message message{.kind = DONKY_MESSAGE_CALL,
                        .entry = entry,
                        .peer = DONKY_HOST,
                        .words = words};
  Post(&message);
  bridge.SetClock(Now());
  memory_->ForgetGrowth();
  runner->Start();
  callable_ = false;
  detached_ = true;
  detached_entry_ = entry;
  return true;
}

donky_call_state Context::Poll() {
  if (!domain->alive()) return DONKY_CALL_NEEDS_THREAD;
  if (answer_) return DONKY_CALL_RETURNED;
  const std::optional<Stop> stop = runner->Peek();
  if (!stop && DeliverableSignals() == 0) return DONKY_CALL_RUNNING;
  if (!stop || stop->why != Stop::Why::kYield) return DONKY_CALL_NEEDS_THREAD;
  donky_message message;
  bridge.Receive(&message);
  if (message.kind != DONKY_MESSAGE_RETURN || message.serial != serial_) {
    return DONKY_CALL_NEEDS_THREAD;
  }
  answer_ = message;
  Deactivate();
  return DONKY_CALL_RETURNED;
}

bool Context::Join(donky_words* words, const donky_call_options& options,
                   donky_error* error) {
  Poll();
  detached_ = false;
  const std::optional<donky_message> answer = std::exchange(answer_, {});
  if (!domain->alive()) return FailAs(error, domain->end_reason());
  if (answer) {
    callable_ = true;
    return TakeResults(*answer, detached_entry_, words, error);
  }
  const Cancellations none;
  OpenCall call{nullptr, options, none};
  if (options.timeout_ns != 0) {
    call.deadline = Clock() + Bounded(options.timeout_ns);
  }
  donky_message message{.kind = DONKY_MESSAGE_CALL};
  return Complete(&call, &message, error) &&
         TakeResults(message, detached_entry_, words, error);
}

bool Context::Complete(OpenCall* call, donky_message* message,
                       donky_error* error) {
  call_ = call;
  callable_ = false;
  const uint16_t kind = message->kind;
  const bool returned = ServeUntilReturn(message, error);
  if (exited_ || (returned && kind == DONKY_MESSAGE_DUMP)) runner->PopFrame();
  Deactivate();
  const OpenCall* late = OverdueCall();
  callable_ = true;
  call_ = call->outer;

  if (std::exchange(exited_, false)) return false;
  if (!returned) {
    if (domain->resetting()) return Domain::FailResetting(error);
    Registry::Get().End(domain, *error);
    return FailAs(error, domain->end_reason());
  }
  if (late == nullptr) return true;
  pending_signals_ &= ~SignalBit(SIGALRM);
  return late->FailLate(error);
}

bool Context::Restart() {
  pending_signals_ = 0;
  return runner->Restart() && bridge.Wipe();
}

void Context::Prepare(const donky_words& words, uint64_t blocked) {
  thread_words_ = words;
  thread_id = words.word[0];
  blocked_signals = blocked;
  pending_signals_ = 0;
}

bool Context::RunThread() {
  donky_message message{.kind = DONKY_MESSAGE_THREAD, .words = thread_words_};
  donky_error error{};
  if (Transact(&message, {}, &error)) return true;
  // The domain was promised this thread, and cannot go on without it.
  if (error.code != DONKY_OK && !domain->resetting()) {
    Registry::Get().End(domain, error);
  }
  return false;
}

bool Context::ServeUntilReturn(donky_message* message, donky_error* error) {
  const uint16_t serial = serial_;
  depth_++;
  bool returned = false;
  for (;;) {
    if (!RunUntilYield(error)) break;
    bridge.Receive(message);
    if (message->serial != serial) {
      Fail(error, DONKY_FAULT, "returned from a call it was not in");
      break;
    }
    returned = message->kind == DONKY_MESSAGE_RETURN;
    if (returned || !Serve(message, error)) break;
    message->kind = DONKY_MESSAGE_RETURN;
    bridge.Send(*message);
  }
  depth_--;
  return returned;
}

// Activate() clears pending interrupts, so check for deadlines and signals
// after it, not before. A change that these checks miss has an interrupt still
// to come.
bool Context::RunUntilYield(donky_error* error) {
  for (;;) {
    Nanos next = kNever;
    if (!domain->CheckRunning(error) || !Activate(error) ||
        !CheckDeadlines(&next, error)) {
      return false;
    }
    if (DeliverableSignals() != 0) {
      if (!runner->started()) {
        if (!DeliverPendingSignal(error)) return false;
        continue;
      }
      // A call that has just been joined is running, and must stop first.
      runner->Interrupt();
    }
    if (!serving && domain->config().options.idle_cpu_ns != 0) {
      const uint64_t wakes = Wakes();
      if (!domain->MayRunThreads(&next)) {
        if (!Sleep(wakes, kNever, error)) return false;
        continue;
      }
    }
    const Stop stop = runner->Resume(next);
    if (!domain->CheckRunning(error)) return false;
    if (stop.why == Stop::Why::kYield) return true;
    Deactivate();
    if (stop.why == Stop::Why::kInterrupted) continue;
    if (stop.why != Stop::Why::kFault) return Explain(stop, error);
    if (!HandleFault(stop, error)) return false;
  }
}

bool Context::CheckDepth(donky_error* error) const {
  if (depth_ >= kMaxDepth) {
    return Fail(error, DONKY_LIMIT, "calls are nested more than %d deep",
                kMaxDepth);
  }
  static thread_local const uintptr_t end = EndOfStack();
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  return here - end >= kStackReserve ||
         Fail(error, DONKY_LIMIT,
              "calls are nested too deep for the thread's stack");
}

bool Context::Activate(donky_error* error) {
  active_ = active_ || runner->Activate(&waited, error);
  return active_;
}

void Context::Deactivate() {
  if (std::exchange(active_, false)) runner->Deactivate();
}

bool Context::CheckDeadlines(Nanos* next, donky_error* error) {
  Nanos now = std::exchange(began_, 0);
  for (OpenCall* call = call_; call != nullptr; call = call->outer) {
    const bool cancelled = call->Cancelled();
    if (call->deadline == kNever && !cancelled) continue;
    if (now == 0) now = Clock();
    Nanos check = call->deadline;
    if ((call->overdue || cancelled || now >= call->deadline) &&
        !ExtendGrace(call, now, &check)) {
      return call->FailLate(error);
    }
    *next = std::min(*next, check + waited);
  }
  return true;
}

// Returns false if the call has no grace left.
bool Context::ExtendGrace(OpenCall* call, Nanos now, Nanos* next) {
  const Nanos grace = Bounded(call->options.grace_ns);
  if (grace == 0) return false;
  if (now >= call->next_alarm) {
    const auto cpu = static_cast<Nanos>(domain->stats().cpu_ns);
    if (!std::exchange(call->overdue, true)) {
      call->cpu_limit = cpu + grace;
      call->deadline = now + grace + kSecond;
    }
    if (cpu >= call->cpu_limit || now >= call->deadline) return false;
    call->next_alarm = now + kAlarmInterval;
    pending_signals_ |= shared_->caught_signals & SignalBit(SIGALRM);
  }
  *next = call->next_alarm;
  return true;
}

const Context::OpenCall* Context::OverdueCall() const {
  const OpenCall* call = call_;
  while (call != nullptr && !call->overdue) call = call->outer;
  return call;
}

CallBudget Context::Left() const {
  CallBudget left;
  const auto add = [&all = left.cancellations](const donky_cancellation* one) {
    if (one != nullptr && std::ranges::count(all, one) == 0) all.push_back(one);
  };
  Nanos deadline = kNever;
  for (const OpenCall* call = call_; call != nullptr; call = call->outer) {
    deadline = std::min(deadline, call->deadline);
    add(call->options.cancellation);
    std::ranges::for_each(call->inherited, add);
  }
  if (deadline != kNever) {
    left.time_ns =
        static_cast<uint64_t>(std::max<Nanos>(deadline - Clock(), 1));
  }
  return left;
}

uint64_t Context::Wakes() const {
  const Lock lock(sleep_mutex_);
  return wakes_;
}

bool Context::Sleep(uint64_t wakes, Nanos until, donky_error* error) {
  Deactivate();
  if (!domain->CheckRunning(error) || !CheckDeadlines(&until, error))
    return false;
  if (DeliverableSignals() != 0) return true;
  Lock lock(sleep_mutex_);
  if (wakes_ == wakes) {
    lock.WaitFor(woken_, std::clamp<Nanos>(until - Now(), 0, 3600 * kSecond));
  }
  return true;
}

void Context::Wake(bool interrupt) {
  const Lock lock(sleep_mutex_);
  wakes_++;
  woken_.notify_one();
  if (interrupt) runner->Interrupt();
}

}  // namespace donky

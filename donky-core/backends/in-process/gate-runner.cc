#include "donky-core/backends/in-process/gate-runner.h"

#include <csignal>
#include <cstring>

#include "donky-core/backends/in-process/host-thread.h"
#include "donky-core/backends/in-process/watchdog.h"

namespace donky {

GateRunner::GateRunner(Owner* owner, uintptr_t entry,
                       const ContextLayout& layout, void* area)
    : owner_(owner),
      token_in_bridge_(static_cast<uint64_t*>(area)),
      stack_(layout.signal_stack.end),
      context_{.bridge = layout.bridge.begin, .entry = entry} {
  Restart();
}

bool GateRunner::Restart() {
  FillRandom(&secret_, sizeof secret_);
  secret_ *= GATE_MAX_THREADS;
  code_open_ = false;
  context_ = {.sp = stack_, .bridge = context_.bridge, .entry = context_.entry};
  set_aside_.clear();
  return !halted_;
}

bool GateRunner::OpenCode(bool open) {
  code_open_ = open;
  return owner_->pkru != owner_->pkru_to_write_code;
}

bool GateRunner::Activate(Nanos* waited, donky_error* error) {
  if (thread_ == nullptr || thread_->attached != __builtin_thread_pointer()) {
    thread_ = CurrentThread(error);
  }
  if (thread_ == nullptr || !owner_->Enter(waited, error)) {
    return false;
  }
  if (IsRaised(interrupted_)) interrupted_ = false;
  cpu_.Start(&thread_->clock);
  return true;
}

void GateRunner::Deactivate() {
  cpu_.Stop(thread_->clock);
  owner_->Leave();
}

Stop GateRunner::Resume(Nanos deadline) {
  for (;;) {
    const uint64_t widenings = owner_->widenings;
    const Stop stop = RunOnce(deadline);
    if (stop.why != Stop::Why::kFault || stop.signal != SIGSEGV) return stop;
    // Another thread may have opened the page since the fault.
    if (!owner_->Widen(stop.address) && owner_->widenings == widenings) {
      return stop;
    }
  }
}

// Interrupt() either sees `running_on_` and the deadline, or is seen here.
// Setting the deadline is the one fence that both need.
Stop GateRunner::RunOnce(Nanos deadline) {
  GateThread* thread = thread_;
  running_on_.store(thread, std::memory_order_release);
  SetDeadline(&thread->deadline, deadline);
  if (thread->spare_frame == nullptr) thread->spare_frame = new SavedFrame;
  context_.pkru = code_open_ ? owner_->pkru_to_write_code : owner_->pkru;
  context_.token = secret_ | thread->token;
  // A store through the host's view would slow the gate's load through the
  // domain's.
  if (std::exchange(last_token_, context_.token) != context_.token)
    *token_in_bridge_ = last_token_;
  thread->stop = {};
  if (interrupted_ || halted_) {
    thread->stop.why = Stop::Why::kInterrupted;
  } else if (context_.frame != nullptr) {
    ResumeFrame();
  } else {
    donky_gate_enter(thread, &context_);
  }
  if (char* used = std::exchange(thread->used_stack, nullptr)) {
    explicit_bzero(used, static_cast<size_t>(thread->selector - used));
  }
  running_on_.store(nullptr, std::memory_order_release);
  thread->deadline.store(kNever, std::memory_order_release);
  return thread->stop;
}

void GateRunner::ResumeFrame() {
  const std::unique_ptr<SavedFrame> frame = std::move(context_.frame);
  if (context_.pkru != GATE_NO_KEY) frame->SetPkru(context_.pkru);
  context_.ip = reinterpret_cast<uintptr_t>(donky_sigreturn);
  context_.sp = frame->Prepare();
  donky_gate_enter(thread_, &context_);
}

void GateRunner::Interrupt() {
  interrupted_ = true;
  if (GateThread* thread = running_on_) InterruptNow(&thread->deadline);
}

void GateRunner::Halt() {
  halted_ = true;
  // It is this thread if one of the host's signal handlers has called exit().
  for (GateThread* thread = nullptr;
       (thread = running_on_) != nullptr && thread->host_fs != donky_read_fs();
       usleep(20)) {
    InterruptNow(&thread->deadline);
  }
}

void GateRunner::PushFrame() {
  constexpr size_t kRedZone = 128;
  const GateContext& old = set_aside_.emplace_back(std::move(context_));
  const uintptr_t sp = old.frame != nullptr ? old.frame->sp() : old.sp;
  context_ = {.ip = old.entry,
              .sp = (sp - kRedZone) & ~uintptr_t{15},
              .fs = old.fs,
              .bridge = old.bridge,
              .entry = old.entry};
}

void GateRunner::PopFrame() {
  set_aside_.back().fs = context_.fs;
  context_ = std::move(set_aside_.back());
  set_aside_.pop_back();
}

}  // namespace donky

#include "donky-core/backends/in-process/gate-runner.h"

#include <pthread.h>

#include <algorithm>

#include "donky-core/backends/in-process/host-thread.h"
#include "donky-core/backends/in-process/watchdog.h"

namespace donky {
namespace {

// Reading a CPU clock takes a system call, so for up to this long a thread is
// taken to have been running.
constexpr Nanos kSampleInterval = kMillisecond;

struct ThreadState {
  clockid_t clock = 0;
  Nanos sampled_at = 0;
  Nanos sampled_cpu = 0;
  // For the signal handler, which cannot allocate.
  std::unique_ptr<SavedFrame> spare_frame;
};
thread_local ThreadState here;

}  // namespace

GateRunner::GateRunner(Owner* owner, uintptr_t entry,
                       const ContextLayout& layout, void* area)
    : owner_(owner),
      token_in_bridge_(static_cast<uint64_t*>(area)),
      new_context_{.sp = layout.signal_stack.end,
                   .bridge = layout.bridge.begin,
                   .entry = entry} {
  Restart();
}

bool GateRunner::Restart() {
  FillRandom(&secret_, sizeof secret_);
  secret_ *= GATE_MAX_THREADS;
  code_open_ = false;
  context_ = new_context_;
  frame_ = nullptr;
  set_aside_.clear();
  return !halted_;
}

bool GateRunner::OpenCode(bool open) {
  code_open_ = open;
  return owner_->HasCodeKey();
}

bool GateRunner::Activate(Nanos* waited, donky_error* error) {
  thread_ = CurrentThread(error);
  if (thread_ == nullptr || !owner_->Enter(waited, error)) {
    return false;
  }
  interrupted_ = false;
  const Nanos now = Now();
  if (now - here.sampled_at > kSampleInterval) {
    pthread_getcpuclockid(pthread_self(), &here.clock);
    here.sampled_at = now;
    here.sampled_cpu = TimeOn(here.clock);
  }
  began_ = now;
  clock_.store(here.clock, std::memory_order_release);
  began_cpu_.store(here.sampled_cpu + now - here.sampled_at,
                   std::memory_order_release);
  cpu_.store(~cpu_, std::memory_order_release);
  return true;
}

void GateRunner::Deactivate() {
  Nanos run = Now() - began_;
  if (run > kSampleInterval) run = TimeOn(here.clock) - began_cpu_;
  // It always grows, so that CpuTime() can tell one run from the next.
  cpu_.store(~cpu_ + std::max<Nanos>(run, 1), std::memory_order_release);
  owner_->Leave();
}

Nanos GateRunner::CpuTime() const {
  const Nanos before = cpu_;
  if (before >= 0) return before;
  const Nanos run = TimeOn(clock_) - began_cpu_;
  const Nanos after = cpu_;
  if (after == before) return ~before + std::max<Nanos>(run, 0);
  return after >= 0 ? after : ~after;
}

// Interrupt() either sees `running_on_`, or is seen here.
Stop GateRunner::Resume(Nanos deadline) {
  SetDeadline(thread_, deadline);
  running_on_ = thread_;
  context_.stop = {.why = Stop::Why::kInterrupted};
  if (!interrupted_ && !halted_) Run();
  running_on_.store(nullptr, std::memory_order_release);
  ClearDeadline(thread_);
  return context_.stop;
}

void GateRunner::Run() {
  std::unique_ptr<SavedFrame>& spare = here.spare_frame;
  if (spare == nullptr) spare = std::make_unique<SavedFrame>();
  context_.spare_frame = spare.get();
  context_.stop = {};
  context_.pkru = owner_->Rights(code_open_);
  *token_in_bridge_ = context_.token = secret_ | thread_->token;
  const std::unique_ptr<SavedFrame> frame = std::move(frame_);
  if (frame != nullptr) {
    if (context_.pkru != GATE_NO_KEY) frame->SetPkru(context_.pkru);
    context_.ip = reinterpret_cast<uintptr_t>(donky_sigreturn);
    context_.sp = frame->Prepare();
  }
  donky_gate_enter(thread_, &context_);
  WipeSignalStack(thread_);
  if (context_.spare_frame == nullptr) frame_ = std::move(spare);
}

void GateRunner::Interrupt() {
  interrupted_ = true;
  if (GateThread* thread = running_on_) Hasten(thread);
}

void GateRunner::Halt() {
  halted_ = true;
  // It is this thread if one of the host's signal handlers has called exit().
  for (GateThread* thread = nullptr;
       (thread = running_on_) != nullptr && thread->host_fs != donky_read_fs();
       usleep(20)) {
    Hasten(thread);
  }
}

void GateRunner::PushFrame() {
  constexpr size_t kRedZone = 128;
  const uintptr_t sp = frame_ != nullptr ? frame_->sp() : context_.sp;
  set_aside_.push_back({context_.ip, context_.sp, context_.mxcsr, context_.fcw,
                        std::move(frame_)});
  context_.ip = context_.entry;
  context_.sp = (sp - kRedZone) & ~uintptr_t{15};
  context_.mxcsr = kDefaultMxcsr;
  context_.fcw = kDefaultFcw;
}

void GateRunner::PopFrame() {
  Place& place = set_aside_.back();
  context_.ip = place.ip;
  context_.sp = place.sp;
  context_.mxcsr = place.mxcsr;
  context_.fcw = place.fcw;
  frame_ = std::move(place.frame);
  set_aside_.pop_back();
}

}  // namespace donky

// A domain's signals and faults. The kernel's own signal frames never reach it:
// the monitor sets the context aside, and calls the handler as it would an
// entry.
#include <bit>
#include <cerrno>
#include <cinttypes>
#include <csignal>
#include <cstring>

#include "donky-core/monitor/domain.h"
#include "donky-core/monitor/registry.h"

namespace donky {
namespace {

constexpr uint64_t kUncatchable = SignalBit(SIGKILL) | SignalBit(SIGSTOP);
constexpr uint64_t kIgnoredByDefault = SignalBit(SIGCHLD) | SignalBit(SIGCONT) |
                                       SignalBit(SIGURG) | SignalBit(SIGWINCH);

const char* Verb(donky_access access) {
  if (access == DONKY_ACCESS_READ) return "read";
  return access == DONKY_ACCESS_WRITE ? "write" : "execute";
}

bool Take(std::atomic<uint64_t>* pending, uint64_t bit) {
  return (pending->fetch_and(~bit) & bit) != 0;
}

}  // namespace

uint64_t Context::DeliverableSignals() const {
  return (pending_signals_.load(std::memory_order_relaxed) |
          shared_->pending_signals.load(std::memory_order_relaxed)) &
         ~blocked_signals;
}

uint64_t Context::MaskSignals(uint64_t unblock, uint64_t block) {
  return std::exchange(blocked_signals,
                       ((blocked_signals & ~unblock) | block) & ~kUncatchable);
}

bool Context::DeliverPendingSignal(donky_error* error) {
  const uint64_t signals = DeliverableSignals();
  const uint64_t bit = signals & -signals;
  // Another context may have taken it.
  if (!Take(&pending_signals_, bit) && !Take(&shared_->pending_signals, bit)) {
    return true;
  }
  const int signal = std::countr_zero(bit) + 1;
  if ((shared_->caught_signals & bit) != 0) return RunHandler(signal, 0, error);
  return (bit & kIgnoredByDefault) != 0 ||
         Explain({Stop::Why::kCrash, signal}, error);
}

bool Context::RunHandler(int signal, uint64_t address, donky_error* error) {
  if (!CheckDepth(error)) return false;
  const Bridge::Saved saved = bridge.Save();
  const uint64_t blocked = blocked_signals;
  blocked_signals |= SignalBit(static_cast<uint64_t>(signal));
  donky_message message{.kind = DONKY_MESSAGE_SIGNAL,
                        .words = {{static_cast<uint64_t>(signal), address}}};
  Post(&message);
  runner->PushFrame();
  if (!ServeUntilReturn(&message, error)) return false;
  runner->PopFrame();
  blocked_signals = blocked;
  bridge.Restore(saved);
  return true;
}

int64_t Context::ServeSignalCall(uint32_t number, const donky_words& in,
                                 donky_words* out) {
  if (number == DONKY_SYSCALL_MASK) {
    out->word[1] = MaskSignals(in.word[0], in.word[1]);
    return 0;
  }
  const uint64_t signal = in.word[number == DONKY_SYSCALL_CATCH ? 0 : 1];
  if (signal > kMaxSignal) return -EINVAL;
  const uint64_t bit = signal == 0 ? 0 : SignalBit(signal);
  if (number == DONKY_SYSCALL_CATCH) {
    if ((bit & ~kUncatchable) == 0) return -EINVAL;
    if (in.word[1] != 0) {
      shared_->caught_signals |= bit;
    } else {
      shared_->caught_signals &= ~bit;
    }
    return 0;
  }
  if (in.word[0] == 0) {
    domain->Signal(bit);
    return 0;
  }
  return domain->SignalThread(in.word[0], bit, this) ? 0 : -ESRCH;
}

void Context::Signal(uint64_t signals, bool interrupt) {
  pending_signals_ |= signals;
  Wake(interrupt);
}

// Returns true to try the instruction again.
bool Context::HandleFault(const Stop& stop, donky_error* error) {
  if (stop.signal == SIGSEGV) {
    const uint64_t wakes = Wakes();
    const Registry::FaultKind kind =
        Registry::Get().ClassifyFault(*domain, stop.address, stop.access);
    // Its view was being changed, or has been since.
    if (kind == Registry::FaultKind::kAllowed) return true;
    if (kind == Registry::FaultKind::kFrozen)
      return Sleep(wakes, kNever, error);
  }
  // A space names the signal itself.
  if (stop.signal < 1 || stop.signal > kMaxSignal) return Explain(stop, error);
  const uint64_t bit = SignalBit(static_cast<uint64_t>(stop.signal));
  if ((shared_->caught_signals & ~blocked_signals & bit) != 0) {
    return RunHandler(stop.signal, stop.address, error);
  }
  donky_error fault;
  Explain(stop, &fault);
  const donky_fault_handler& handler = domain->config().options.fault_handler;
  const Callbacks::Scope scope(&shared_->callbacks);
  return (fault.code == DONKY_FAULT && handler.handle != nullptr &&
          domain->alive() &&
          handler.handle(handler.user, domain->id(), &fault)) ||
         FailAs(error, fault);
}

// Fills in `error` and returns false.
bool Context::Explain(const Stop& stop, donky_error* error) const {
  if (stop.why == Stop::Why::kUnresponsive) {
    return Fail(error, DONKY_TIMEOUT, "did not stop when it was interrupted");
  }
  if (stop.why == Stop::Why::kVanished) {
    return Fail(error, DONKY_FAULT, "lost its process");
  }
  if (stop.why == Stop::Why::kSuspended) {
    return Fail(error, DONKY_TIMEOUT, "had its process stopped by a signal");
  }
  if (stop.why == Stop::Why::kRunaway) {
    return Fail(error, DONKY_FAULT, "kept running between calls");
  }
  // Code that is refused memory traps, or uses the null pointer that it got.
  const Memory::Verdict growth = memory_->last_growth();
  if (growth != Memory::Verdict::kDone && stop.address < kPageSize) {
    return memory_->ExplainShortage(growth, error);
  }
  if (stop.access == DONKY_ACCESS_NONE) {
    const char* name = sigabbrev_np(stop.signal);
    return Fail(error, DONKY_FAULT, "crashed (SIG%s) %s", name ? name : "?",
                bridge.LastWords().c_str());
  }
  Fail(error, DONKY_FAULT, "tried to %s 0x%" PRIx64 ", which it may not",
       Verb(stop.access), stop.address);
  error->access = stop.access;
  error->address = stop.address;
  return false;
}

}  // namespace donky

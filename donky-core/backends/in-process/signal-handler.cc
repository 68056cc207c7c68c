// The one signal handler of the process.
//
// It may start with a domain's FS base and with system calls blocked, and the
// kernel gives it key 0 alone. Until it has undone that it uses no TLS, not
// even for a stack canary, and makes no system call.
#include <algorithm>
#include <cstring>

#include "donky-core/backends/in-process/host-signals.h"
#include "donky-core/backends/in-process/host-thread.h"
#include "donky-core/backends/in-process/watchdog.h"
#include "donky-core/backends/signal-frame.h"

namespace donky {
namespace {

template <typename T>
greg_t ToRegister(T* pointer) {
  return reinterpret_cast<greg_t>(pointer);
}

// Makes the handler return to the gate's caller, not to the domain.
void Abort(GateThread* thread, const Stop& stop, ucontext_t* frame) {
  GateContext* context = thread->context;
  if (thread->stop.why == Stop::Why::kYield) thread->stop = stop;
  if (stop.why != Stop::Why::kCrash) {
    context->frame.reset(std::exchange(thread->spare_frame, nullptr));
    context->frame->CopyFrom(*frame);
  }
  greg_t* registers = frame->uc_mcontext.gregs;
  registers[REG_RIP] =
      ToRegister(context->pkru == GATE_NO_KEY ? donky_gate_abort_plain
                                              : donky_gate_abort_keyed);
  registers[REG_RSP] = static_cast<greg_t>(thread->host_sp);
  registers[REG_RDI] = ToRegister(thread);
  registers[REG_RAX] = donky_gate_rights[thread->token].host_pkru;
  registers[REG_R9] = static_cast<greg_t>(donky_gate_secret);
  // Single-stepping and alignment checks would raise the signal again.
  registers[REG_EFL] = 0;
}

// A profiler would walk the domain's stack, which it cannot read and should not
// trust. It is shown the host's call of the gate instead.
void DeliverAtGate(const GateThread& thread, int signal, siginfo_t* info,
                   const ucontext_t& real) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the gate saved it.
  const auto* saved = reinterpret_cast<const GateFrame*>(thread.host_sp);
  ucontext_t shown{};
  memcpy(&shown.uc_sigmask, &real.uc_sigmask, sizeof(uint64_t));
  shown.uc_mcontext.fpregs = &shown.__fpregs_mem;
  greg_t* registers = shown.uc_mcontext.gregs;
  registers[REG_RIP] = static_cast<greg_t>(saved->return_address);
  registers[REG_RSP] = ToRegister(saved + 1);
  registers[REG_RBP] = static_cast<greg_t>(saved->rbp);
  DeliverToHost(signal, info, &shown);
}

bool IsInGate(greg_t ip) {
  return ip != ToRegister(donky_gate_resume) &&
         ToRegister(donky_gate_enter) <= ip &&
         ip <= ToRegister(donky_sigreturn_end);
}

bool IsFault(int signal, const siginfo_t& info) {
  return info.si_code > 0 && std::ranges::count(kFaultSignals, signal) != 0;
}

// `thread` is null unless its selector was blocking.
__attribute__((noinline)) void Dispatch(GateThread* thread, int signal,
                                        siginfo_t* info, ucontext_t* frame) {
  // The selector also blocks at both ends of HandleSignal() itself.
  const auto sp = static_cast<uintptr_t>(frame->uc_mcontext.gregs[REG_RSP]);
  // A context cannot be set aside half-way through the gate.
  const bool resumable = thread != nullptr &&
                         ThreadOfSignalStack(sp) != thread &&
                         !IsInGate(frame->uc_mcontext.gregs[REG_RIP]);

  if (signal == kTimeoutSignal && info->si_code == SI_TKILL) {
    // It may have been meant for a call that has since returned.
    if (resumable && Now() >= thread->deadline) {
      Abort(thread, {.why = Stop::Why::kInterrupted}, frame);
    }
  } else if (thread == nullptr) {
    DeliverToHost(signal, info, frame);
  } else if (!IsFault(signal, *info)) {
    DeliverAtGate(*thread, signal, info, *frame);
  } else if (signal == SIGSYS) {
    RedirectSyscall(*info, thread->context->entry, frame);
  } else {
    const donky_access access = AccessOf(*frame);
    const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
    Abort(thread,
          {resumable ? Stop::Why::kFault : Stop::Why::kCrash, signal, access,
           access == DONKY_ACCESS_NONE ? 0 : address},
          frame);
  }
}

}  // namespace

__attribute__((no_stack_protector)) void HandleSignal(int signal,
                                                      siginfo_t* info,
                                                      void* frame) {
  if (PublicKey() >= 0) donky_open_keys(KeyBits(PublicKey()));
  auto* context = static_cast<ucontext_t*>(frame);
  GateThread* thread = ThreadOfSignalStack(reinterpret_cast<uintptr_t>(frame));
  if (thread == nullptr || *thread->selector == GATE_SELECTOR_ALLOW) {
    Dispatch(nullptr, signal, info, context);
    return;
  }
  // A nested signal must never find the selector allowing and FS the domain's.
  const uintptr_t fs = donky_read_fs();
  donky_write_fs(thread->host_fs);
  *thread->selector = GATE_SELECTOR_ALLOW;
  if (thread->used_stack == nullptr || frame < thread->used_stack) {
    thread->used_stack = static_cast<char*>(frame);
  }
  Dispatch(thread, signal, info, context);
  *thread->selector = GATE_SELECTOR_BLOCK;
  donky_write_fs(fs);
}

}  // namespace donky

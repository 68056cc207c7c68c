#include "donky-core/backends/in-process/host-signals.h"

#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "donky-core/backends/in-process/gate.h"
#include "donky-core/backends/in-process/interpose.h"
#include "donky-core/backends/in-process/watchdog.h"
#include "donky-core/backends/signal-frame.h"

namespace donky {
namespace {

using Handler = decltype(KernelAction::handler);

// Without a lock, because handlers and forked children call sigaction().
struct HostAction {
  std::atomic<Handler> handler;
  std::atomic<uint64_t> flags;
};
HostAction host_actions[NSIG];

bool IsIgnored(Handler handler) {
  return reinterpret_cast<void*>(handler) == reinterpret_cast<void*>(SIG_IGN);
}

bool IsFunction(Handler handler) {
  return handler != nullptr && !IsIgnored(handler);
}

// The monitor handles these whether or not the host does.
bool IsMonitorSignal(int signal) {
  return signal == kTimeoutSignal || std::ranges::count(kFaultSignals, signal);
}

bool RtSigaction(int signal, const KernelAction* action, KernelAction* old) {
  return syscall(SYS_rt_sigaction, signal, action, old, sizeof(uint64_t)) == 0;
}

bool GetHostAction(int signal, KernelAction* action) {
  if (!RtSigaction(signal, nullptr, action)) return false;
  if (action->handler == HandleSignal) {
    action->handler = host_actions[signal].handler;
    action->flags = host_actions[signal].flags;
  }
  return true;
}

bool SetHostAction(int signal, KernelAction action) {
  if (action.handler != HandleSignal &&
      (IsMonitorSignal(signal) || IsFunction(action.handler))) {
    host_actions[signal].flags = action.flags;
    host_actions[signal].handler = action.handler;
    if (!IsFunction(action.handler)) action.flags = SA_RESTART;
    if (IsMonitorSignal(signal)) action.flags &= ~uint64_t{SA_RESETHAND};
    action.flags |= SA_SIGINFO | SA_ONSTACK;
    action.handler = HandleSignal;
  }
  action.flags |= kHasRestorer;
  action.restorer = donky_sigreturn;
  return RtSigaction(signal, &action, nullptr);
}

int Sigaction(int signal, const struct sigaction* action,
              struct sigaction* old) {
  // glibc keeps the first real-time signals for itself.
  if (signal > SIGSYS && signal < SIGRTMIN) {
    errno = EINVAL;
    return -1;
  }
  KernelAction before{};
  if (!GetHostAction(signal, &before)) return -1;
  if (action != nullptr) {
    KernelAction after{action->sa_sigaction,
                       static_cast<uint32_t>(action->sa_flags)};
    memcpy(&after.mask, &action->sa_mask, sizeof after.mask);
    if (!SetHostAction(signal, after)) return -1;
  }
  if (old != nullptr) {
    *old = {};
    old->sa_sigaction = before.handler;
    old->sa_flags = static_cast<int>(before.flags);
    memcpy(&old->sa_mask, &before.mask, sizeof before.mask);
  }
  return 0;
}

sighandler_t Signal(int signal, sighandler_t handler) {
  struct sigaction action{};
  struct sigaction old{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  return Sigaction(signal, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

}  // namespace

void WrapHostSignals() {
  const Replacement replacements[] = {
      {"sigaction", reinterpret_cast<uintptr_t>(Sigaction)},
      {"__sigaction", reinterpret_cast<uintptr_t>(Sigaction)},
      {"signal", reinterpret_cast<uintptr_t>(Signal)},
  };
  Interpose(replacements);
  for (int signal = 1; signal < NSIG; ++signal) {
    KernelAction action{};
    if (GetHostAction(signal, &action) &&
        (IsMonitorSignal(signal) || IsFunction(action.handler))) {
      SetHostAction(signal, action);
    }
  }
}

void UnblockMonitorSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, kTimeoutSignal);
  for (const int signal : kFaultSignals) sigaddset(&signals, signal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

void DeliverToHost(int signal, siginfo_t* info, void* frame) {
  HostAction& action = host_actions[signal];
  const Handler handler = action.handler;
  if (IsFunction(handler)) {
    // The kernel does this for other signals.
    if (IsMonitorSignal(signal) && (action.flags & SA_RESETHAND) != 0) {
      action.handler = nullptr;
    }
    handler(signal, info, frame);
    return;
  }
  // As in the kernel, a real fault cannot be ignored.
  if (IsIgnored(handler) && info->si_code <= 0) return;
  // Die of the same signal, in the frame that it interrupted.
  const KernelAction fatal{};
  RtSigaction(signal, &fatal, nullptr);
  syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, info);
}

}  // namespace donky

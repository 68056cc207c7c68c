// The domain's signal handlers. The monitor knows only which signals have one.
#include <ucontext.h>

#include <cerrno>
#include <csignal>

#include "donky-core/guest/runtime.h"

namespace donky::guest {
namespace {

// The argument of rt_sigaction.
struct Action {
  void (*handler)(int, siginfo_t*, void*);
  uint64_t flags;
#ifdef __x86_64__
  uint64_t restorer;
#endif
  uint64_t mask;
};

Action actions[NSIG];

bool IsIgnored(const Action& action) {
  return reinterpret_cast<void*>(action.handler) ==
         reinterpret_cast<void*>(SIG_IGN);
}

bool IsFault(long signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
         signal == SIGFPE || signal == SIGTRAP;
}

// Returns the earlier mask.
uint64_t Mask(uint64_t unblock, uint64_t block) {
  const auto [earlier, due] = AskInPlace(DONKY_SYSCALL_MASK, unblock, block);
  // Handlers run only while the monitor has a message.
  if (due != 0) Forward(DONKY_SYSCALL_MASK);
  return earlier;
}

}  // namespace

long SetAction(long signal, const void* action, void* old) {
  if (signal < 1 || signal >= NSIG) return -EINVAL;
  const Action before = actions[signal];
  if (action != nullptr) {
    const Action& after = actions[signal] = *static_cast<const Action*>(action);
    // A fault that was ignored would only happen again.
    const bool caught =
        after.handler != nullptr && !(IsIgnored(after) && IsFault(signal));
    if (const long failure = Forward(DONKY_SYSCALL_CATCH, signal, caught)) {
      actions[signal] = before;
      return failure;
    }
  }
  if (old != nullptr) *static_cast<Action*>(old) = before;
  return 0;
}

long SetMask(long how, const uint64_t* set, uint64_t* old) {
  uint64_t unblock = 0;
  uint64_t block = 0;
  if (set != nullptr) {
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) {
      return -EINVAL;
    }
    (how == SIG_UNBLOCK ? unblock : block) = *set;
    if (how == SIG_SETMASK) unblock = UINT64_MAX;
  }
  const uint64_t earlier = Mask(unblock, block);
  if (old != nullptr) *old = earlier;
  return 0;
}

// The monitor has blocked `signal`, and restores the mask afterwards.
void RunHandler(int signal, uintptr_t address) {
  const Action action = actions[signal];
  if (action.handler == nullptr || IsIgnored(action)) return;
  const uint64_t unblock =
      (action.flags & SA_NODEFER) != 0 ? uint64_t{1} << (signal - 1) : 0;
  if ((unblock | action.mask) != 0) Mask(unblock, action.mask);
  if ((action.flags & SA_RESETHAND) != 0) {
    const Action none{};
    SetAction(signal, &none, nullptr);
  }
  siginfo_t info{};
  info.si_signo = signal;
  info.si_code = address != 0 ? int{SEGV_ACCERR} : int{SI_USER};
  info.si_addr = Pointer<void>(static_cast<long>(address));
  ucontext_t no_registers{};
  action.handler(signal, &info, &no_registers);
  Self().handled++;
}

}  // namespace donky::guest

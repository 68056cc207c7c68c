// For the helper programs, which link no library.
#ifndef DONKY_BACKENDS_FREESTANDING_H_
#define DONKY_BACKENDS_FREESTANDING_H_

#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstdint>
#include <type_traits>

#include "donky-core/backends/signal-frame.h"

namespace donky {

// In freestanding.S.
extern "C" {
long donky_raw_syscall(long a, long b, long c, long d, long e, long f,
                       long number);
void donky_raw_sigreturn();
// The program's own start, on a stack in its own data.
[[noreturn]] void donky_helper_main();
}

template <typename T>
long ToWord(T value) {
  if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

// Returns -errno on failure.
template <typename... Arguments>
long Syscall(long number, Arguments... arguments) {
  const long words[6] = {ToWord(arguments)...};
  return donky_raw_syscall(words[0], words[1], words[2], words[3], words[4],
                           words[5], number);
}

[[noreturn]] inline void Exit(int status) {
  for (;;) Syscall(SYS_exit_group, status);
}

// A helper's standard input is its socket to the host.
constexpr int kHostSocket = 0;

inline void TellHost(int64_t message) {
  Syscall(SYS_write, kHostSocket, &message, sizeof message);
}

inline long SetLimit(int resource, uint64_t value) {
  const rlimit limit{value, value};
  return Syscall(SYS_setrlimit, resource, &limit);
}

// Sends every fault to `handler`, on a stack of its own.
inline long CatchFaults(void (*handler)(int, siginfo_t*, void*)) {
  static char signal_stack[64 * 1024];
  const stack_t stack{.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
  long result = Syscall(SYS_sigaltstack, &stack, nullptr);
  const KernelAction action{handler, SA_SIGINFO | SA_ONSTACK | kHasRestorer,
                            donky_raw_sigreturn, 0};
  for (const int signal : kFaultSignals) {
    if (result < 0) break;
    result =
        Syscall(SYS_rt_sigaction, signal, &action, nullptr, sizeof action.mask);
  }
  return result;
}

}  // namespace donky

#endif  // DONKY_BACKENDS_FREESTANDING_H_

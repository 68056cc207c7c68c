// donky-key-probe: takes a signal while key 0 is denied, as a faulting domain
// does. A kernel that cannot deliver it kills the process, so the host learns
// the answer from a child: 0, an errno, or silence.
#include "donky-core/backends/freestanding.h"

namespace donky {
namespace {

void SkipInstruction(int signal, siginfo_t* /*info*/, void* frame) {
  if (signal != SIGILL) Exit(1);
  constexpr int kUd2Size = 2;
  static_cast<ucontext_t*>(frame)->uc_mcontext.gregs[REG_RIP] += kUd2Size;
}

}  // namespace

void donky_helper_main() {
  SetLimit(RLIMIT_CORE, 0);
  long result = Syscall(SYS_pkey_alloc, 0, 0);
  if (result >= 0) result = CatchFaults(SkipInstruction);
  if (result >= 0) {
    asm volatile("mov $3, %%eax; wrpkru; ud2; xor %%eax, %%eax; wrpkru"
                 :
                 : "c"(0), "d"(0)
                 : "rax", "cc", "memory");
  }
  TellHost(-result);
  Exit(0);
}

}  // namespace donky

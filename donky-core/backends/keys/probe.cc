// donky-key-probe: takes a signal while key 0 is denied, as a faulting domain
// does. A kernel that cannot deliver it kills the process, so the host learns
// the answer from a child: 0, an errno, or silence. The errno is EIO if the
// signal changed the key register, as Linux 6.12.0 to 6.12.4 do on AMD's CPUs.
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
    constexpr uint32_t kDenyKey0 = 3;
    uint32_t after = 0;
    asm volatile(
        "mov %1, %%eax; wrpkru; ud2; rdpkru; mov %%eax, %0; xor %%eax, %%eax; "
        "wrpkru"
        : "=&r"(after)
        : "i"(kDenyKey0), "c"(0), "d"(0)
        : "rax", "cc", "memory");
    if (after != kDenyKey0) result = -EIO;
  }
  TellHost(-result);
  Exit(0);
}

}  // namespace donky

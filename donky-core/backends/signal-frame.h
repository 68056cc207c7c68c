// Reading and redirecting an x86-64 signal frame, for every backend. It uses no
// library, so that the helper program of `spaces` can include it.
#ifndef DONKY_BACKENDS_SIGNAL_FRAME_H_
#define DONKY_BACKENDS_SIGNAL_FRAME_H_

#include <linux/audit.h>
#include <ucontext.h>

#include <cerrno>
#include <csignal>

#include "donky/donky.h"

namespace donky {

// The argument of rt_sigaction, which is not libc's struct sigaction.
struct KernelAction {
  void (*handler)(int, siginfo_t*, void*);
  uint64_t flags;
  void (*restorer)();
  uint64_t mask;
};
constexpr uint64_t kHasRestorer = 0x04000000;

// What the kernel raises for an instruction.
constexpr int kFaultSignals[] = {SIGSEGV, SIGBUS,  SIGILL,
                                 SIGFPE,  SIGTRAP, SIGSYS};

inline donky_access AccessOf(const ucontext_t& frame) {
  constexpr greg_t kPageFault = 14;
  constexpr greg_t kWrite = 1 << 1;
  constexpr greg_t kFetch = 1 << 4;
  const greg_t* registers = frame.uc_mcontext.gregs;
  if (registers[REG_TRAPNO] != kPageFault) return DONKY_ACCESS_NONE;
  if ((registers[REG_ERR] & kFetch) != 0) return DONKY_ACCESS_EXECUTE;
  return (registers[REG_ERR] & kWrite) != 0 ? DONKY_ACCESS_WRITE
                                            : DONKY_ACCESS_READ;
}

// Sends a trapped system call to the image's own handler, which asks the
// monitor through the gate. No policy runs inside a signal handler.
inline void RedirectSyscall(const siginfo_t& info, uintptr_t entry,
                            ucontext_t* frame) {
  greg_t* registers = frame->uc_mcontext.gregs;
  if (info.si_arch != AUDIT_ARCH_X86_64) {
    registers[REG_RAX] = -EPERM;
    return;
  }
  registers[REG_RAX] = info.si_syscall;
  registers[REG_RCX] = registers[REG_RIP];
  registers[REG_RIP] = static_cast<greg_t>(entry) + DONKY_TRAP_OFFSET;
}

}  // namespace donky

#endif  // DONKY_BACKENDS_SIGNAL_FRAME_H_

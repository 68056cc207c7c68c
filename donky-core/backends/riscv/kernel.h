// What hw/patches/linux/ adds to Linux's interface. See docs/riscv-linux.md.
#ifndef DONKY_BACKENDS_RISCV_KERNEL_H_
#define DONKY_BACKENDS_RISCV_KERNEL_H_

#include <ucontext.h>

#include <cstdint>

namespace donky::riscv {

// prctl(kDelegate, &stack_word, signal_entry, 0, 0) sends this thread's traps
// in a domain to utvec: `ecall`, the Donky exception, and each fault that would
// be a signal. With zeros it stops doing so. A new thread starts without.
//
// The first in a process gives every thread the monitor bit. It puts all pages
// of key 0 on kHostKey, and later mappings too.
//
// A signal that finds an address in stack_word has its frame below that. The
// thread goes on at signal_entry with the monitor bit, every signal blocked, a
// handler's arguments in a0 to a2, the process's own handler in a3, and the
// address in a4. gp and tp are as they were. In a domain the word must be set.
constexpr int kDelegate = 0x444b5255;
constexpr int kHostKey = 1;

// The values of ucause. A page fault that would be SIGBUS is an access fault.
enum Cause : uint8_t {
  kFetchMisaligned,
  kFetchAccessFault,
  kIllegalInstruction,
  kBreakpoint,
  kLoadMisaligned,
  kLoadAccessFault,
  kStoreMisaligned,
  kStoreAccessFault,
  kEcall,
  kFetchPageFault = 12,
  kLoadPageFault,
  kDonkyException,
  kStorePageFault,
};

// In the signal frames of a thread that has used kDelegate, or any of them.
// sigreturn restores them.
struct FrameRegisters {
  uint64_t dkru, ustatus, utvec, uscratch, uepc, ucause, utval;
};

// They are the first of the records that follow the floating-point registers.
inline FrameRegisters* RegistersIn(ucontext_t* frame) {
  return reinterpret_cast<FrameRegisters*>(&frame->uc_mcontext + 1);
}

}  // namespace donky::riscv

#endif  // DONKY_BACKENDS_RISCV_KERNEL_H_

// How the guest runtime reaches the monitor, on each processor.
#ifndef DONKY_GUEST_PROCESSOR_H_
#define DONKY_GUEST_PROCESSOR_H_

#include <cstdint>

#include "donky/api.h"

#ifdef __riscv
#include "donky-core/backends/riscv/ecalls.h"
#endif

namespace donky::guest {

struct Answer {
  uint64_t first;
  uint64_t second;
};

// Replaces `words` with the monitor's reply, and returns its result.
long AskMonitor(long number, donky_words* words);

// Yield() hands over the message in the bridge, and returns the next token.
//
// AskInPlace() is for SYS_clock_gettime and DONKY_SYSCALL_MASK. It returns
// words 1 and 2 of the reply, with no message if the gate can do without.

#ifdef __riscv

[[gnu::always_inline]] inline uint64_t Yield(uint64_t /*token*/,
                                             uint64_t /*gate*/) {
  asm volatile("li a7, %0; ecall"
               :
               : "I"(ECALL_YIELD)
               : "a0", "a1", LOST_IN_A_SWITCH);
  return 0;
}

inline Answer AskInPlace(long number, uint64_t a = 0, uint64_t b = 0) {
  register uint64_t a0 asm("a0");
  register auto a1 asm("a1") = static_cast<uint64_t>(number);
  register uint64_t a2 asm("a2") = a;
  register uint64_t a3 asm("a3") = b;
  asm volatile("li a7, %4; ecall"
               : "=r"(a0), "+r"(a1), "+r"(a2), "+r"(a3)
               : "I"(ECALL_ASK)
               : "memory", "ra", "t0", "t1", "t2", "t3", "t4", "t5", "t6", "a4",
                 "a5", "a6", "a7");
  return {a0, a1};
}

// See donky_code_open().
inline bool OpenCodeInPlace(bool open) {
  register uint64_t a0 asm("a0");
  register long a7 asm("a7") = open ? ECALL_OPEN_CODE : ECALL_CLOSE_CODE;
  asm volatile("ecall" : "=r"(a0) : "r"(a7) : "memory");
  return a0 != 0;
}

#else

// The gate wipes every register, and comes back by a jump. A real call would
// leave an entry in the processor's stack of return addresses, and the returns
// of both sides would then be mispredicted.
[[gnu::always_inline]] inline uint64_t Yield(uint64_t token, uint64_t gate) {
  asm volatile(
      "lea -128(%%rsp), %%rsp; push %%rbp; lea 1f(%%rip), %%rax; push %%rax;"
      "jmp *%1; 1: pop %%rbp; lea 128(%%rsp), %%rsp"
      : "+D"(token), "+S"(gate)
      :
      : "memory", "cc", "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11",
        "r12", "r13", "r14", "r15", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4",
        "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12",
        "xmm13", "xmm14", "xmm15", "st", "st(1)", "st(2)", "st(3)", "st(4)",
        "st(5)", "st(6)", "st(7)");
  return token;
}

inline Answer AskInPlace(long number, uint64_t a = 0, uint64_t b = 0) {
  donky_words words{{a, b}};
  AskMonitor(number, &words);
  return {words.word[1], words.word[2]};
}

#endif

}  // namespace donky::guest

#endif  // DONKY_GUEST_PROCESSOR_H_

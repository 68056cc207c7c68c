// How the guest runtime reaches the monitor, on each processor.
#ifndef DONKY_GUEST_PROCESSOR_H_
#define DONKY_GUEST_PROCESSOR_H_

#include <cstdint>

#include "donky/api.h"

#ifdef __riscv
#include "donky-core/backends/riscv/ecalls.h"
#else
// In entry-x86-64.S.
extern "C" uint64_t donky_call_gate(uint64_t token, uint64_t gate);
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

#else

inline uint64_t Yield(uint64_t token, uint64_t gate) {
  return donky_call_gate(token, gate);
}

inline Answer AskInPlace(long number, uint64_t a = 0, uint64_t b = 0) {
  donky_words words{{a, b}};
  AskMonitor(number, &words);
  return {words.word[1], words.word[2]};
}

#endif

}  // namespace donky::guest

#endif  // DONKY_GUEST_PROCESSOR_H_

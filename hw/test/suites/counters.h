// The hart's own counters. They run in every privilege level and every thread.
#ifndef HW_TEST_SUITES_COUNTERS_H_
#define HW_TEST_SUITES_COUNTERS_H_

#include <cstdint>

struct Counters {
  uint64_t instructions = 0;
  uint64_t cycles = 0;

  // Only RISC-V lets a program read them. Elsewhere they stay zero.
  static Counters Read() {
    Counters now;
#ifdef __riscv
    asm volatile("rdinstret %0; rdcycle %1"
                 : "=r"(now.instructions), "=r"(now.cycles));
#endif
    return now;
  }
};

#endif  // HW_TEST_SUITES_COUNTERS_H_

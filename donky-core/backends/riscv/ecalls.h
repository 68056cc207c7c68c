// What a domain's `ecall` means, by a7.
//
//   0 or more    A system call. The gate makes one that the filter admits. Any
//                other goes to the image's trap entry, with the address to
//                return to in a7, above 16 bits of the number.
//   ECALL_YIELD  Its message is in the bridge. It loses the registers below.
//   ECALL_ASK    The monitor answers a1 to a3 in a0 and a1. It clears the rest
//                of the integer registers that a call may change.
//   ECALL_CLOSE_CODE, ECALL_OPEN_CODE
//                Disables writes by its code key, or enables them. a0 is 0
//                afterwards if there is no such key.
//   any other    The trap entry has finished, and has set bit 63 in its a7. No
//                register is free for a jump, so the monitor makes it.
#ifndef DONKY_BACKENDS_RISCV_ECALLS_H_
#define DONKY_BACKENDS_RISCV_ECALLS_H_

#define ECALL_YIELD (-1)
#define ECALL_ASK (-2)
#define ECALL_OPEN_CODE (-3)
#define ECALL_CLOSE_CODE (-4)

// What a switch of sides loses, apart from a0 and a1. The compiler saves those
// that it needs, and in a loop only once. It may need s0 and s1 to find them.
#define LOST_IN_A_SWITCH                                                       \
  "memory", "ra", "t0", "t1", "t2", "t3", "t4", "t5", "t6", "a2", "a3", "a4",  \
      "a5", "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", \
      "s11", "f0", "f1", "f2", "f3", "f4", "f5", "f6", "f7", "f8", "f9",       \
      "f10", "f11", "f12", "f13", "f14", "f15", "f16", "f17", "f18", "f19",    \
      "f20", "f21", "f22", "f23", "f24", "f25", "f26", "f27", "f28", "f29",    \
      "f30", "f31"

#endif  // DONKY_BACKENDS_RISCV_ECALLS_H_

// What the backend needs of a kernel beyond Linux's present interface. See
// docs/hardware.md.
#ifndef DONKY_BACKENDS_RISCV_KERNEL_H_
#define DONKY_BACKENDS_RISCV_KERNEL_H_

// A prctl(). It delegates the thread's `ecall` and Donky exception to user
// mode. It fails unless the thread has the monitor bit, and no page of the
// process has key 0 or will get it unasked.
#define DONKY_PR_DELEGATE 0x444b5255

// The word of a signal's mcontext that holds DKRU, just after the D extension's
// registers. A handler starts with the monitor bit set.
#define DONKY_FRAME_DKRU 65

#endif  // DONKY_BACKENDS_RISCV_KERNEL_H_

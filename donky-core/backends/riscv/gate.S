// The call gate. Only a trap sets the monitor bit, and it always comes to `trap`.
// A domain may jump anywhere in here, and then it faults at the first register
// of the extension or word of the monitor's that it touches.
//
// A domain's `ecall` means one of three things, by a7:
//
//   -1                    It yields. Its message is in the bridge.
//   0 or more             A system call. The image's trap entry gets it, with the
//                         address to return to in a7, above 16 bits of the number.
//   that, with bit 63     The trap entry has finished. No register is free for a
//                         jump, so the monitor makes it.
#include "donky-core/backends/riscv/gate.h"
#include "donky-core/backends/riscv/registers.inc"

#define UTVEC 0x005
#define USCRATCH 0x040
#define UEPC 0x041
#define UCAUSE 0x042
#define UTVAL 0x043
#define DKRU 0x046
#define URET .word 0x00200073
#define CAUSE_ECALL 8
#define FRAME_SIZE (28 * 8)

  .text
  .globl donky_gate_install, donky_gate_enter, donky_gate_abort
  .hidden donky_gate_install, donky_gate_enter, donky_gate_abort

donky_gate_install:
  lla t0, trap
  csrw UTVEC, t0
  ret

donky_gate_enter:
  addi sp, sp, -FRAME_SIZE
  kept sd, fsd
  frcsr t0
  sd tp, 26 * 8(sp)
  sd t0, 27 * 8(sp)
  sd sp, CONTEXT_HOST_SP(a0)
  csrw USCRATCH, a0
  csrw DKRU, a1
  ld t0, 0(a0)
  csrw UEPC, t0
  lw t0, FCSR(a0)
  fscsr t0
  mv t6, a0
  floats fld, t6
  integers ld, t6
  ld t6, 31 * 8(t6)
  URET

  .balign 4
trap:
  csrrw t6, USCRATCH, t6
  sd t5, 30 * 8(t6)
  csrr t5, UCAUSE
  addi t5, t5, -CAUSE_ECALL
  bnez t5, exception
  bltz a7, 2f
  srli t5, a7, 16
  beqz t5, 1f
  li a7, 0xffff
1:
  csrr t5, UEPC
  addi t5, t5, 4
  slli t5, t5, 16
  or a7, a7, t5
  ld t5, CONTEXT_TRAP_ENTRY(t6)
  j 3f
2:
  not t5, a7
  beqz t5, yield
  slli t5, a7, 1
  srli t5, t5, 17
  slli a7, a7, 48
  srli a7, a7, 48
3:
  csrw UEPC, t5
  ld t5, 30 * 8(t6)
  csrrw t6, USCRATCH, t6
  URET

// The domain has saved the rest itself.
yield:
  csrr t0, UEPC
  addi t0, t0, 4
  sd sp, 2 * 8(t6)
  sd tp, 4 * 8(t6)
  li a0, GATE_YIELDED
  j 4f

exception:
  ld t5, 30 * 8(t6)
  integers sd, t6
  floats fsd, t6
  csrr t0, USCRATCH
  sd t0, 31 * 8(t6)
  csrr t0, UEPC
  csrr a1, UTVAL
  li a0, GATE_DONKY_EXCEPTION
4:
  sd t0, 0(t6)
  frcsr t0
  sw t0, FCSR(t6)
  j leave

donky_gate_abort:
  csrr t6, USCRATCH
  li a0, GATE_SIGNALLED
leave:
  ld sp, CONTEXT_HOST_SP(t6)
  ld t0, 27 * 8(sp)
  ld tp, 26 * 8(sp)
  fscsr t0
  kept ld, fld
  addi sp, sp, FRAME_SIZE
  ret

  .section .note.GNU-stack, "", @progbits

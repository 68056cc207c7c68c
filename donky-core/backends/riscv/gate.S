// The call gate. Only a trap sets the monitor bit, and it always comes to `trap`
// or `interrupted`. A domain may jump anywhere in here, and then it faults at the
// first register of the extension or word of the monitor's that it touches.
//
//   the host's stack:  | caller | FRAME_SIZE | the answerer's frames
//                                            ^ CONTEXT_HOST_SP
//
// Elsewhere in here sp is the domain's, and nothing is stored through it.
#include "donky-core/backends/riscv/ecalls.h"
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

#define SAVED_A0 (10 * 8)
#define FRAME_GP 0
#define FRAME_TP 8
#define FRAME_FCSR 40
#define FRAME_SIZE 48

.macro frame operation
  \operation gp, FRAME_GP(sp)
  \operation tp, FRAME_TP(sp)
  \operation ra, 16(sp)
  \operation s0, 24(sp)
  \operation s1, 32(sp)
.endm

.macro pointers operation
  \operation sp, 2 * 8(t6)
  \operation gp, 3 * 8(t6)
  \operation tp, 4 * 8(t6)
.endm

// A write empties the pipeline, and the value seldom changes.
.macro change register, value, now
  beq \value, \now, 1f
  csrw \register, \value
1:
.endm

  .text
  .irp name, install, interrupt, enter, abort
  .globl donky_gate_\name
  .hidden donky_gate_\name
  .endr

donky_gate_install:
  lla t0, trap
  csrw UTVEC, t0
  ret

donky_gate_interrupt:
  lla t0, interrupted
  csrw UTVEC, t0
  ret

donky_gate_enter:
  addi sp, sp, -FRAME_SIZE
  frame sd
  frcsr t0
  csrr t1, DKRU
  lw t2, FCSR(a0)
  ld t3, 0(a0)
  sd t0, FRAME_FCSR(sp)
  sd sp, CONTEXT_HOST_SP(a0)
  csrw USCRATCH, a0
  csrw UEPC, t3
  change DKRU, a1, t1
  change fcsr, t2, t0
  mv t6, a0
  floats fld, t6
  integers ld, t6
  ld t6, 31 * 8(t6)
  URET

  .balign 16
trap:
  csrrw t6, USCRATCH, t6
  sd a0, SAVED_A0(t6)
  csrr a0, UCAUSE
  addi a0, a0, -CAUSE_ECALL
  bnez a0, exception
  sltiu a0, a7, GATE_NUMBERS
  beqz a0, not_small
  add a0, t6, a7
  lbu a0, CONTEXT_ADMITTED(a0)
  beqz a0, to_image
  // The call has no argument, so a0 is free.
  ld a0, CONTEXT_CALLS(t6)
  addi a0, a0, 1
  sd a0, CONTEXT_CALLS(t6)
  csrr a0, UEPC
  csrrw t6, USCRATCH, t6
  addi a0, a0, 4
  csrw UEPC, a0
  ecall
  URET

not_small:
  addi a0, a7, -ECALL_ASK
  beqz a0, ask
  addi a0, a7, -ECALL_YIELD
  beqz a0, yield
  bltz a7, from_image
  srli a0, a7, 16
  beqz a0, to_image
  li a7, 0xffff
to_image:
  csrr a0, UEPC
  addi a0, a0, 4
  slli a0, a0, 16
  or a7, a7, a0
  ld a0, CONTEXT_TRAP_ENTRY(t6)
  j 1f
from_image:
  slli a0, a7, 1
  srli a0, a0, 17
  slli a7, a7, 48
  srli a7, a7, 48
1:
  csrw UEPC, a0
  ld a0, SAVED_A0(t6)
  csrrw t6, USCRATCH, t6
  URET

ask:
  csrr t0, UEPC
  ld t1, CONTEXT_CALLS(t6)
  ld t2, CONTEXT_ANSWERER(t6)
  ld a0, CONTEXT_USER(t6)
  pointers sd
  ld sp, CONTEXT_HOST_SP(t6)
  addi t0, t0, 4
  addi t1, t1, 1
  sd t1, CONTEXT_CALLS(t6)
  csrw UEPC, t0
  ld gp, FRAME_GP(sp)
  ld tp, FRAME_TP(sp)
  csrw USCRATCH, t6
  jalr t2
  csrr t6, USCRATCH
  .irp register, ra, t0, t1, t2, t3, t4, t5, a2, a3, a4, a5, a6, a7
  li \register, 0
  .endr
  pointers ld
  li t6, 0
  URET

yield:
  csrr t0, UEPC
  pointers sd
  sd s0, 8 * 8(t6)
  sd s1, 9 * 8(t6)
  addi t0, t0, 4
  li a0, GATE_YIELDED
  j stopped

// The instruction that trapped runs again when the context goes on.
  .balign 4
interrupted:
  csrrw t6, USCRATCH, t6
  sd a0, SAVED_A0(t6)
  lla a0, trap
  csrw UTVEC, a0
  li a0, GATE_INTERRUPTED
  j 1f
exception:
  li a0, GATE_DONKY_EXCEPTION
1:
  csrw UCAUSE, a0
  ld a0, SAVED_A0(t6)
  integers sd, t6
  floats fsd, t6
  csrr t0, USCRATCH
  sd t0, 31 * 8(t6)
  csrr t0, UEPC
  csrr a0, UCAUSE
  csrr a1, UTVAL
stopped:
  frcsr t1
  sd t0, 0(t6)
  sw t1, FCSR(t6)
leave:
  ld sp, CONTEXT_HOST_SP(t6)
  ld t0, FRAME_FCSR(sp)
  frame ld
  change fcsr, t0, t1
  addi sp, sp, FRAME_SIZE
  ret

donky_gate_abort:
  csrr t6, USCRATCH
  frcsr t1
  li a0, GATE_SIGNALLED
  j leave

  .section .note.GNU-stack, "", @progbits

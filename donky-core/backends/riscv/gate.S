// The call gate. Only a trap sets the monitor bit, and it always comes to `trap`
// or donky_gate_interrupted. A domain that could fetch this code would fault at the
// first register of the extension or word of the monitor's that it touched.
//
//   the host's stack:  | caller | GateFrame | ANSWERER_STACK | a signal's frames
//                                           ^ CONTEXT_HOST_SP ^ HostThread::signal_stack
//
// Elsewhere in here sp is the domain's, and nothing is stored through it.
#include "donky-core/backends/riscv/ecalls.h"
#include "donky-core/backends/riscv/gate.h"
#include "donky-core/backends/riscv/registers.inc"

#define USTATUS 0x000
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
#define FRAME_SIGNAL_STACK 48
#define FRAME_SIZE 64
#define ANSWERER_STACK 16384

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
  .irp name, install, enter, interrupted, signal
  .globl donky_gate_\name
  .hidden donky_gate_\name
  .endr

donky_gate_install:
  lla t0, trap
  csrw UTVEC, t0
  csrw USTATUS, a0
  csrr a0, USTATUS
  ret

donky_gate_enter:
  addi sp, sp, -FRAME_SIZE
  frame sd
  frcsr t0
  csrr t1, DKRU
  lw t2, FCSR(a0)
  ld t3, 0(a0)
  ld t4, CONTEXT_DKRU(a0)
  li t5, ANSWERER_STACK
  sd t0, FRAME_FCSR(sp)
  sd a1, FRAME_SIGNAL_STACK(sp)
  sub t5, sp, t5
  sd t5, 0(a1)
  sd sp, CONTEXT_HOST_SP(a0)
  csrw USCRATCH, a0
  csrw UEPC, t3
  change DKRU, t4, t1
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
  // The kernel ignores the call's first argument, so a0 is free.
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
  addi a0, a7, -ECALL_OPEN_CODE
  beqz a0, open_code
  addi a0, a7, -ECALL_CLOSE_CODE
  beqz a0, close_code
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

open_code:
  ld a0, CONTEXT_CODE_LOCK(t6)
  csrc DKRU, a0
  j 1f
close_code:
  ld a0, CONTEXT_CODE_LOCK(t6)
  csrs DKRU, a0
1:
  csrr a0, DKRU
  sd a0, CONTEXT_DKRU(t6)
  csrr a0, UEPC
  addi a0, a0, 4
  csrw UEPC, a0
  ld a0, CONTEXT_CODE_LOCK(t6)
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
donky_gate_interrupted:
  csrrw t6, USCRATCH, t6
  sd a0, SAVED_A0(t6)
  lla a0, trap
  csrw UTVEC, a0
  li a0, GATE_INTERRUPTED
  csrw UCAUSE, a0
exception:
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
  ld sp, CONTEXT_HOST_SP(t6)
  ld t0, FRAME_FCSR(sp)
  ld t2, FRAME_SIGNAL_STACK(sp)
  frame ld
  change fcsr, t0, t1
  sd zero, 0(t2)
  addi sp, sp, FRAME_SIZE
  ret

// kernel.h gives the registers. Every walk of the stack must end here, short of the
// domain's frames.
donky_gate_signal:
  .cfi_startproc
  .cfi_undefined ra
  li t0, ANSWERER_STACK
  add a4, a4, t0
  ld gp, FRAME_GP(a4)
  ld tp, FRAME_TP(a4)
  ld t0, FRAME_FCSR(a4)
  fscsr t0
  li s0, 0
  mv s1, ra
  call donky_handle_signal
  jr s1
  .cfi_endproc

  .section .note.GNU-stack, "", @progbits

// The entry points of an image on RISC-V. backends/riscv/ecalls.h says what a7 holds.
#include "donky-core/backends/riscv/registers.inc"

#define TRAP_SIZE (66 * 8)

  .text
  .globl donky_start, donky_run_libc
  .globl donky_run_on, donky_resume_clone

// With the bridge in a1. There is no token: the processor knows who is running.
  .option push
  .option norvc
  .option norelax
  .p2align 2
donky_start:
  j start
  nop  // Up to DONKY_TRAP_OFFSET.
  .option pop

// As with a real system call, only a0 changes.
  addi sp, sp, -TRAP_SIZE
  integers sd, sp
  sd t6, 31 * 8(sp)
  floats fsd, sp
  mv a6, a5
  mv a5, a4
  mv a4, a3
  mv a3, a2
  mv a2, a1
  mv a1, a0
  slli a0, a7, 48
  srli a0, a0, 48
  srli a7, a7, 16
  call donky_trap
  sd a0, 10 * 8(sp)
  ld a7, 17 * 8(sp)
  li t0, 1 << 63
  or a7, a7, t0
  sd a7, 17 * 8(sp)
  floats fld, sp
  ld t6, 31 * 8(sp)
  integers ld, sp
  addi sp, sp, TRAP_SIZE
  ecall

// The loader maps whole pages, so the start of .bss holds bytes of the file.
start:
  lhu t0, 0(a1)
  addi t0, t0, -1  // DONKY_MESSAGE_BOOT
  bnez t0, 2f
  lla t0, _edata
1:
  slli t1, t0, 52
  beqz t1, 2f
  sb zero, 0(t0)
  addi t0, t0, 1
  j 1b
2:
  li a0, 0
  call donky_enter

// void donky_run_on(donky_bridge*, void (*function)(donky_bridge*), stack)
donky_run_on:
  andi sp, a2, -16
  jalr a1

// void donky_resume_clone(ip, stack): returns 0 from the system call.
donky_resume_clone:
  mv sp, a1
  mv t0, a0
  li a0, 0
  jr t0

// void donky_run_libc(uint64_t* stack): starts libc as the kernel would.
donky_run_libc:
  mv sp, a0
  li a0, 0
  tail _start

  .section .note.GNU-stack, "", @progbits

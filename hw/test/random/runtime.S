// Plays the episodes of generate.mjs, and prints a log that reference.mjs
// predicts. A timer interrupts them at varying points, and must change nothing.
//
//   a0-a7, s2-s9  an address and a value for each operation
//   s0  the episode        s1  its code      s10  its refill
//   gp  the end of the log                   t5, t6  the timer's
//   tp  counts the calls that reach a page's code
#include "hw/sim/devices.h"
.include "hw/bare/donky.inc"
.option norvc

// The supervisor cannot execute user pages, and has RAM again this much higher.
#define SUPERVISOR_OFFSET 0x40000000
#define EPISODE_SIZE (23 * 8)

.macro log register
  sd \register, 0(gp)
  addi gp, gp, 8
.endm

// Logs where, to whom and why, and then tval.
.macro log_trap mode, level
  csrr t0, \mode\()epc
  sub t0, t0, s1
  slli t0, t0, 16
  csrr t1, \mode\()cause
  or t0, t0, t1
  ori t0, t0, \level << 8
  log t0
  csrr t0, \mode\()tval
  log t0
.endm

.macro skip mode
  csrr t0, \mode\()epc
  addi t0, t0, 4
  csrw \mode\()epc, t0
  \mode\()ret
.endm

// Sets an entry of a page table, from a physical address in t0.
.macro map table, index, flags
  srli t0, t0, 2
  ori t0, t0, \flags
  lla t1, \table + 8 * \index
  sd t0, 0(t1)
.endm

.section .text.start, "ax"
.globl _start
_start:
  lla t0, machine_trap
  csrw mtvec, t0
  lla t0, supervisor_trap
  li t1, SUPERVISOR_OFFSET
  add t0, t0, t1
  csrw stvec, t0
  lla t0, monitor_trap
  csrw utvec, t0
  li t0, -1
  csrw pmpaddr0, t0
  csrwi pmpcfg0, 0x1f

  lla t0, middle_table
  map root_table, 0, 0x01
  lla t0, leaf_table
  map middle_table, 0, 0x01
  li t0, RAM_BASE
  map root_table, 2, 0xdf
  li t0, RAM_BASE
  map root_table, 3, 0xcf
  lla a0, page_flags
  lla a1, pages
  lla a2, leaf_table + PAGES_BASE / 512
  srli a1, a1, 2
  .rept PAGES
    ld t0, 0(a0)
    or t0, t0, a1
    sd t0, 0(a2)
    addi a0, a0, 8
    addi a1, a1, 1024
    addi a2, a2, 8
  .endr
  lla t0, root_table
  srli t0, t0, 12
  li t1, 8 << 60
  or t0, t0, t1
  csrw satp, t0
  sfence.vma

  li t0, 1 << 7
  csrw mie, t0
  li t0, TIMER_COMPARE
  sd zero, 0(t0)
  lla gp, image_end
  lla s0, episodes

next_episode:
  ld s1, 0(s0)
  beqz s1, finish
  ld t0, 16(s0)
  csrw dkru, t0
  ld t0, 24(s0)
  csrw medeleg, t0
  ld t0, 32(s0)
  csrw sedeleg, t0
  ld s10, 40(s0)
  ld t0, 48(s0)
  csrw ustatus, t0
  li tp, 0
  .set offset, 56
  .irp register, a0, a1, a2, a3, a4, a5, a6, a7, s2, s3, s4, s5, s6, s7, s8, s9
    ld \register, offset(s0)
    .set offset, offset + 8
  .endr
  ld t0, 8(s0)
  li t1, SUPERVISOR_OFFSET
  mul t1, t1, t0
  add s1, s1, t1
  csrw mepc, s1
  slli t0, t0, 11
  li t1, 1 << 18 | 1 << 13  // SUM, and floating point
  or t0, t0, t1
  csrw mstatus, t0
  mret

end_of_episode:
  .irp register, s2, s3, s4, s5, s6, s7, s8, s9, tp
    log \register
  .endr
  li s2, 0
  csrr s2, dkru
  log s2
  addi s0, s0, EPISODE_SIZE
  j next_episode

finish:
  lla a0, pages
  li a1, PAGES
  li a2, 4096
1:
  .set offset, 0
  .rept WORDS
    ld t0, offset(a0)
    log t0
    .set offset, offset + 8
  .endr
  add a0, a0, a2
  addi a1, a1, -1
  bnez a1, 1b
  li a0, SIM_EXIT
  lla t0, image_end
  fence
  sd t0, SIM_DUMP_START - SIM_EXIT(a0)
  fence
  sd gp, SIM_DUMP_END - SIM_EXIT(a0)
  fence
  sd zero, 0(a0)
1:
  j 1b

machine_trap:
  csrr t5, mcause
  bltz t5, timer
  addi t5, t5, -3
  beqz t5, end_of_episode
  // On the baseline, this file's own accesses to the extension trap.
  csrr t0, mstatus
  srli t0, t0, 12
  andi t0, t0, 1
  bnez t0, 1f
  // A fault of a fetch counts as the call's.
  csrr t0, mepc
  li t1, RAM_BASE
  bgeu t0, t1, 2f
  addi t0, ra, -4
  csrw mepc, t0
2:
  log_trap m, 3
1:
  skip m

timer:
  li t5, TIMER_TIME
  ld t5, 0(t5)
  mul t6, t5, t5
  srli t6, t6, 3
  andi t6, t6, 511
  add t5, t5, t6
  addi t5, t5, 100
  li t6, TIMER_COMPARE
  sd t5, 0(t6)
  fence
  mret

supervisor_trap:
  log_trap s, 1
  skip s

monitor_trap:
  log_trap u, 0
  beqz s10, 1f
  csrw dkru, s10
  li s10, 0
  uret
1:
  skip u

.bss
.balign 4096
root_table: .skip 4096
middle_table: .skip 4096
leaf_table: .skip 4096

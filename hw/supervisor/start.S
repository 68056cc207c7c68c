// The supervisor's entry points. Machine mode does nothing but pass traps on.
#include "hw/sim/devices.h"
#include "donky-core/backends/riscv/registers.inc"
.include "hw/bare/donky.inc"
.option arch, +d

#define STATUS_SPP 0x100
#define STATUS_MPP_SUPERVISOR 0x800
#define STATUS_FS_DIRTY 0x6000
// The supervisor can clear this interrupt by itself, so it stands for the timer's.
#define SOFTWARE_INTERRUPT 0x2
#define MACHINE_TIMER 0x80

.section .text.start, "ax"
.globl _start
_start:
  lla t0, machine_trap
  csrw mtvec, t0
  lla t0, supervisor_trap
  csrw stvec, t0
  li t0, -1
  csrw pmpaddr0, t0
  csrw medeleg, t0
  csrw mcounteren, t0
  csrw scounteren, t0
  csrwi pmpcfg0, 0x1f
  csrwi mideleg, SOFTWARE_INTERRUPT
  li t0, SOFTWARE_INTERRUPT | MACHINE_TIMER
  csrw mie, t0
  li t0, STATUS_MPP_SUPERVISOR | STATUS_FS_DIRTY
  csrw mstatus, t0
  lla t0, 1f
  csrw mepc, t0
  mret
1:
  lla sp, stack_end
  call Start
  j to_user

.balign 4
machine_trap:
  csrw mscratch, t0
  csrr t0, mcause
  bgez t0, 1f
  // Until the supervisor sets the timer again, it is far in the future.
  li t0, TIMER_COMPARE + 4
  sw t0, 0(t0)
  csrsi mip, SOFTWARE_INTERRUPT
  j 3f
1:
  // An exception that the core cannot delegate.
  csrw scause, t0
  csrr t0, mtval
  csrw stval, t0
  csrr t0, mepc
  csrw sepc, t0
  csrr t0, stvec
  csrw mepc, t0
  csrr t0, mstatus
  srli t0, t0, 3
  andi t0, t0, STATUS_SPP
  csrs mstatus, t0
  li t0, STATUS_MPP_SUPERVISOR
  csrs mstatus, t0
3:
  csrr t0, mscratch
  mret

.balign 4
supervisor_trap:
  csrw sscratch, t6
  lla t6, user
  integers sd, t6
  csrr t0, sscratch
  sd t0, 31 * 8(t6)
  csrr t0, sepc
  sd t0, 0(t6)
  lla sp, stack_end
  call Trap
to_user:
  lla t6, user
  ld t0, 0(t6)
  csrw sepc, t0
  integers ld, t6
  ld t6, 31 * 8(t6)
  sret

// The supervisor's own code leaves these alone.
.globl SaveFloats, LoadFloats
SaveFloats:
  floats fsd, a0
  frcsr t0
  sw t0, FCSR(a0)
  ret
LoadFloats:
  floats fld, a0
  lw t0, FCSR(a0)
  fscsr t0
  ret

// The process returns from a signal handler through this page.
.balign 4096
.globl signal_return
signal_return:
  li a7, 139  // rt_sigreturn
  ecall
.balign 4096

.bss
.balign 16
.skip 16384
stack_end:

// The directed tests run in machine mode, and send snippets to other modes.
.include "hw/bare/donky.inc"

.section .text.start, "ax"
.globl _start
_start:
  lla sp, stack_end
  lla t0, own_trap
  csrw mtvec, t0
  tail RunTests

// The baseline has none of the extension's CSRs. Skipping those instructions
// lets each test go on, and fail for what the core then allows.
.balign 4
own_trap:
  csrw mscratch, t0
  csrr t0, mcause
  addi t0, t0, -2
  bnez t0, 1f
  csrr t0, mepc
  addi t0, t0, 4
  csrw mepc, t0
  csrr t0, mscratch
  mret
1:
  tail Crash

// {a0, t6} Enter(a0, a1, a2): returns to mepc, and comes back at the first trap
// that reaches machine mode. t6 says which handler had it before.
.globl Enter
Enter:
  lla t0, 1f
  csrw mtvec, t0
  li t6, 0
  mret
.balign 4
1:
  lla t0, own_trap
  csrw mtvec, t0
  mv a1, t6
  ret

.balign 4
.globl MonitorVector
MonitorVector:
  li t6, 1
  ebreak

.balign 4
.globl SupervisorVector
SupervisorVector:
  li t6, 2
  ebreak

.bss
.balign 16
.skip 16384
stack_end:

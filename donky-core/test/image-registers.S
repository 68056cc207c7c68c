// Looks at the registers on both sides of a gate.
  .text

// void set_registers(uint64_t value): every caller-saved register but RDI.
  .globl set_registers
set_registers:
  .irp register, rax, rcx, rdx, rsi, r8, r9, r10, r11
  mov %rdi, %\register
  .endr
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
  movq %rdi, %xmm\n
  .endr
  .irp n, 0,1,2,3,4,5,6,7
  movq %rdi, %mm\n
  .endr
  emms
  ret

// void yield_and_save(uint64_t token, uint64_t gate, uint64_t value, void* saved)
// Yields with `value` everywhere, and saves what comes back: a 512-byte FXSAVE
// area, and then twelve general registers.
  .globl yield_and_save
yield_and_save:
  .irp register, rbp, rbx, r12, r13, r14, r15, rcx, rsi, rdi
  push %\register
  .endr
  mov %rdx, %rdi
  .irp register, rbp, rbx, r12, r13, r14, r15
  mov %rdi, %\register
  .endr
  call set_registers
  mov (%rsp), %rdi
  call *8(%rsp)
  mov 16(%rsp), %rdi
  fxsave64 (%rdi)
  .set offset, 512
  .irp register, rax, rbx, rcx, rdx, rbp, r9, r10, r11, r12, r13, r14, r15
  mov %\register, offset(%rdi)
  .set offset, offset + 8
  .endr
  add $24, %rsp
  .irp register, r15, r14, r13, r12, rbx, rbp
  pop %\register
  .endr
  ret

  .section .note.GNU-stack, "", @progbits

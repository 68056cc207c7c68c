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

// void spin_in_registers(Spin* spin, const Registers* in, Registers* out)
// Loads `in`, spins, and saves `out`. Each is a 3072-byte XSAVE area, fourteen
// general registers, both ends of the red zone, and the direction flag.
  .macro each_register operation
  .set offset, 3072
  .irp register, rax, rbx, rcx, rdx, rbp, r8, r9, r10, r11, r12, r13, r14, r15, rsi
  \operation \register
  .set offset, offset + 8
  .endr
  .endm
  .macro load register
  mov offset(%rsi), %\register
  .endm
  .macro save register
  mov %\register, offset(%rdi)
  .endm

  .globl spin_in_registers
spin_in_registers:
  .irp register, rbp, rbx, r12, r13, r14, r15, rdx
  push %\register
  .endr
  mov 3184(%rsi), %rax
  mov %rax, -8(%rsp)
  mov 3192(%rsi), %rax
  mov %rax, -128(%rsp)
  mov $0xe6, %eax
  xor %edx, %edx
  xrstor64 (%rsi)
  each_register load
  std
1:
  incq 8(%rdi)
  cmpq $0, (%rdi)
  je 1b
  mov (%rsp), %rdi
  each_register save
  mov -8(%rsp), %rax
  mov %rax, 3184(%rdi)
  mov -128(%rsp), %rax
  mov %rax, 3192(%rdi)
  pushf
  pop %rax
  shr $10, %eax
  and $1, %eax
  mov %rax, 3200(%rdi)
  cld
  mov $0xe6, %eax
  xor %edx, %edx
  xsave64 (%rdi)
  .irp register, rdx, r15, r14, r13, r12, rbx, rbp
  pop %\register
  .endr
  ret

  .section .note.GNU-stack, "", @progbits

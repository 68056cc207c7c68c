// The entry points of an image.
//
//   |  interrupted frames  |
//   |  red zone            |
//   |  RIP, RFLAGS         |   A trapped system call builds this much,
//   |  argument registers  |   and then calls donky_trap().
//   |  FXSAVE area         |

  .text
  .globl donky_start, donky_run_libc
  .globl donky_run_on, donky_resume_clone

// With the token in RDI and the bridge in RSI.
  .p2align 4
donky_start:
  jmp start
  .org donky_start + 8  // DONKY_TRAP_OFFSET

// The number is in RAX, and the address to return to in RCX. As with a real
// system call, only those two and R11 change; of the vector registers, the low
// 128 bits of the first sixteen are kept.
  lea -128(%rsp), %rsp
  push %rcx
  pushf
  .irp register, rbp, rdi, rsi, rdx, r10, r8, r9
  push %\register
  .endr
  mov %rsp, %rbp
  sub $512, %rsp
  and $-16, %rsp
  fxsave64 (%rsp)
  cld
  push %rcx
  push %r9
  mov %r8, %r9
  mov %r10, %r8
  mov %rdx, %rcx
  mov %rsi, %rdx
  mov %rdi, %rsi
  mov %rax, %rdi
  call donky_trap
  fxrstor64 16(%rsp)
  mov %rbp, %rsp
  .irp register, r9, r8, r10, rdx, rsi, rdi, rbp
  pop %\register
  .endr
  popf
  ret $128

// The loader maps whole pages, so the start of .bss holds bytes of the file.
start:
  cmpw $1, (%rsi)  // DONKY_MESSAGE_BOOT
  jne 1f
  mov %rdi, %r8
  lea __bss_start(%rip), %rdi
  mov %edi, %ecx
  neg %ecx
  and $4095, %ecx
  xor %eax, %eax
  rep stosb
  mov %r8, %rdi
1:
  xor %ebp, %ebp
  call donky_enter

// void donky_run_on(donky_bridge*, void (*function)(donky_bridge*), stack)
donky_run_on:
  mov %rdx, %rsp
  and $-16, %rsp
  xor %ebp, %ebp
  call *%rsi

// void donky_resume_clone(ip, stack): returns 0 from the system call.
donky_resume_clone:
  mov %rsi, %rsp
  xor %eax, %eax
  jmp *%rdi

// void donky_run_libc(uint64_t* stack): starts libc as the kernel would.
donky_run_libc:
  mov %rdi, %rsp
  xor %edx, %edx
  jmp _start

  .section .note.GNU-stack, "", @progbits

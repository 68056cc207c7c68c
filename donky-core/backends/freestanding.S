// The start and the system calls of a helper program. See freestanding.h.
#include <asm/unistd.h>

  .text
  .globl _start, donky_raw_syscall, donky_raw_sigreturn
  .globl memcpy, memset

_start:
  lea stack_top(%rip), %rsp
  call donky_helper_main

donky_raw_sigreturn:
  mov $__NR_rt_sigreturn, %eax
  jmp 1f
donky_raw_syscall:
  mov 8(%rsp), %rax
  mov %rcx, %r10
1:
  syscall
  ret

// The compiler may call these two.
memcpy:
  mov %rdi, %rax
  mov %rdx, %rcx
  rep movsb
  ret

memset:
  mov %rdi, %r8
  mov %esi, %eax
  mov %rdx, %rcx
  rep stosb
  mov %r8, %rax
  ret

// Its top then shares a page with the variables, which each space writes too.
  .data
  .p2align 4
  .skip 16384
stack_top:

  .section .note.GNU-stack, "", @progbits

// The first thread of a space. It alone may change its memory and start threads,
// and it makes only the calls that the host has put in the order page.
//
// The domain can write all the writable memory of its process, and can jump
// here, though only with its own thread's filter. So the agent has no stack, runs
// no signal handler, and loads only from pages that a context cannot make
// writable. The kernel does read `header`. The agent fills that in only once a
// batch has come, so no context that has ended has a say in it. One that tampers
// just then can lose the descriptor, so that the order that needs it fails, or
// have zeros written where it could write them itself.
//
// Numbers travel as the lengths of messages, which come and go in registers: the
// host's is the count of orders, and the answer is one more than the errno of
// the first that failed.
#include <asm/unistd.h>

#define SOCKET 0
#define ORDERS_FILE 1
#define ORDER_SIZE 56
#define COPY_ORDER -1
#define HEADER_SIZE 56
#define MSG_CONTROL 32
#define MSG_CONTROLLEN 40
#define MSG_PEEK 0x2
#define MSG_TRUNC 0x20
#define SECCOMP_SET_MODE_FILTER 1

  .text
  .globl donky_agent

// void donky_agent(const Order* page, msghdr* header, size_t control_size)
// The control buffer follows the header.
donky_agent:
  mov %rdi, %r12
  mov %rsi, %r13
  mov %rdx, %r14
  xor %esp, %esp

next_batch:
  mov $SOCKET, %edi
  xor %esi, %esi
  xor %edx, %edx
  mov $MSG_PEEK, %r10d
  xor %r8d, %r8d
  xor %r9d, %r9d
  mov $__NR_recvfrom, %eax
  syscall
  test %rax, %rax
  js exit

  mov %r13, %rdi
  mov $HEADER_SIZE, %ecx
  rep stosb
  mov %rdi, MSG_CONTROL(%r13)
  mov %r14, MSG_CONTROLLEN(%r13)
  mov $SOCKET, %edi
  mov %r13, %rsi
  mov $MSG_TRUNC, %edx
  mov $__NR_recvmsg, %eax
  syscall
  test %rax, %rax
  jle exit
  mov %rax, %rbp
  mov %r12, %rbx

next_order:
  mov (%rbx), %r15
  mov 8(%rbx), %rdi
  mov 16(%rbx), %rsi
  mov 24(%rbx), %rdx
  mov 32(%rbx), %r10
  mov 40(%rbx), %r8
  mov 48(%rbx), %r9
  cmp $COPY_ORDER, %r15
  je copy
  mov %r15, %rax
  syscall
  test %rax, %rax
  js answer
  jnz order_done
  cmp $__NR_clone, %r15
  je new_thread
order_done:
  add $ORDER_SIZE, %rbx
  dec %rbp
  jnz next_order
  xor %eax, %eax

answer:
  mov $1, %edx
  sub %rax, %rdx
  mov $ORDERS_FILE, %edi
  mov $__NR_close, %eax
  syscall
  mov $SOCKET, %edi
  mov %r12, %rsi
  mov $__NR_write, %eax
  syscall
  jmp next_batch

copy:
  mov %rdx, %rcx
  test %rsi, %rsi
  jz 1f
  rep movsb
  jmp order_done
1:
  xor %eax, %eax
  rep stosb
  jmp order_done

// It has the agent's rights, and keeps the agent's rules, until it is filtered.
new_thread:
  mov $SECCOMP_SET_MODE_FILTER, %edi
  xor %esi, %esi
  lea context_filter(%rip), %rdx
  mov $__NR_seccomp, %eax
  syscall
  test %rax, %rax
  jnz exit
  // It would tell how many orders a reset took.
  xor %ebx, %ebx
  mov %r9, %rdi
  call donky_context_main

exit:
  mov $1, %edi
  mov $__NR_exit_group, %eax
  syscall
  ud2

// A sock_fprog. The compiler would put one in .data.rel.ro, which stays writable
// in a program that has no loader.
  .section .rodata
  .p2align 3
context_filter:
  .quad 43  // filters.cc checks this length.
  .quad donky_context_filter

  .section .note.GNU-stack, "", @progbits

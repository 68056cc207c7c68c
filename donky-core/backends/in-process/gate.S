// The call gate. Every WRPKRU and WRFSBASE in the monitor is in this file.
//
//   host's stack (key 0)                     domain's stack (its own key)
//   |  caller's frames   |                   |  its frames, nested calls too |
//   |  return address    |      enter ->     |  its callee-saved registers   |
//   |  rbp rbx r12..r15  |      <- exit      |  return address               |
//   |  MXCSR, x87 CW     | <- host_sp        |                               | <- context.sp
//
// The two sides are coroutines. No data crosses in registers: messages are in
// the bridge. A domain starts with its thread's token in RDI, its bridge in RSI
// and its own address in R8, and hands the token back when it calls an exit.
// The domain makes that call by a push and a jump, and is resumed by a jump, so
// that the processor goes on predicting each side's returns.
//
// Each WRPKRU is followed by a check, so that a domain gains nothing by jumping
// to it. An exit leads only back to the host, and other writes of the host's
// rights need the monitor's secret. A domain's rights must come with the token
// of the context that the monitor is entering.
//
// From the moment the selector blocks until it allows again, a signal handler
// may divert the thread to an abort. Everything that `leave` needs is therefore
// saved before, and `leave` can be restarted.
#include "donky-core/backends/in-process/gate.h"

.macro function name
  .globl \name
  .hidden \name
  .type \name, @function
  .p2align 4
\name:
.endm

// Reads the monitor's memory, so it runs with the monitor's rights.
.macro wipe_vectors
  .irp n, 0,1,2,3,4,5,6,7
  pxor %mm\n, %mm\n
  .endr
  emms
  cmpb $GATE_VECTORS_AVX, donky_gate_vectors(%rip)
  jb 7f
  vzeroall
  je 8f
  .irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  vpxord %xmm\n, %xmm\n, %xmm\n
  .endr
  .irp n, 0,1,2,3,4,5,6,7
  kxorw %k\n, %k\n, %k\n
  .endr
  jmp 8f
7:
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
  pxor %xmm\n, %xmm\n
  .endr
8:
.endm

.macro wipe registers:vararg
  .irp register, \registers
  xor %\register, %\register
  .endr
.endm

// A pending x87 exception would be raised by the next x87 or MMX instruction.
.macro clear_x87_exceptions
  fnstsw %ax
  test %al, %al
  jz 9f
  fnclex
9:
.endm

// The x87 keeps the addresses of its last instruction and operand, and their
// condition codes. This makes them the gate's, far faster than FNINIT would.
.macro wipe_x87_history
  filds donky_gate_resume(%rip)
  fcomp %st(0)
.endm

// The thread's entry in donky_gate_rights, from a token.
.macro find_rights token, to
  mov %\token, %ecx
  and $(GATE_MAX_THREADS - 1), %ecx
  shl $RIGHTS_SHIFT, %ecx
  lea donky_gate_rights(%rip), %\to
  add %rcx, %\to
  xor %ecx, %ecx
.endm

// With the secret in R9.
.macro write_host_rights
  wrpkru
  cmp donky_gate_secret(%rip), %r9
  jne forged_rights
.endm

  .text

function donky_gate_enter
  push %rbp
  push %rbx
  push %r12
  push %r13
  push %r14
  push %r15
  sub $8, %rsp
  stmxcsr (%rsp)
  fnstcw 4(%rsp)
  mov %rsp, THREAD_HOST_SP(%rdi)
  mov %rsi, THREAD_CONTEXT(%rdi)

  clear_x87_exceptions
  wipe_x87_history
  wipe_vectors
  ldmxcsr CONTEXT_MXCSR(%rsi)
  fldcw CONTEXT_FCW(%rsi)
  mov CONTEXT_IP(%rsi), %r8
  mov CONTEXT_SP(%rsi), %r9
  mov CONTEXT_FS(%rsi), %r10
  mov CONTEXT_PKRU(%rsi), %r11d
  mov CONTEXT_TOKEN(%rsi), %rbx
  mov CONTEXT_BRIDGE(%rsi), %rsi
  cmp $GATE_NO_KEY, %r11d
  je 1f
  find_rights ebx, rbp
  mov %rsi, RIGHTS_BRIDGE(%rbp)
  mov %r11d, RIGHTS_PKRU(%rbp)
  rdpkru
  mov %eax, RIGHTS_HOST_PKRU(%rbp)
1:
  mov %r11d, THREAD_RUNNING(%rdi)
  mov THREAD_SELECTOR(%rdi), %rax
  mov %rbx, %rdi
  movb $GATE_SELECTOR_BLOCK, (%rax)
  wrfsbase %r10
  mov %r9, %rsp
  cmp $GATE_NO_KEY, %r11d
  je 2f
  // The kernel reads a frame with the host's rights, and takes PKRU from it.
  lea donky_sigreturn(%rip), %rax
  cmp %rax, %r8
  je 2f
  mov %r11d, %eax
  wrpkru
  find_rights edi, rbp
  cmp RIGHTS_PKRU(%rbp), %eax
  jne forged_rights
  mov RIGHTS_BRIDGE(%rbp), %rbp
  cmp BRIDGE_TOKEN(%rbp), %rdi
  jne forged_rights
2:
  wipe eax, ebx, ecx, edx, ebp, r9d, r10d, r11d, r12d, r13d, r14d, r15d
  jmp *%r8

// Where a context resumes. It returns from its call of an exit, with its own
// rights.
function donky_gate_resume
  pop %r8
  jmp *%r8

function donky_gate_exit_keyed
  find_rights edi, rsi
  mov RIGHTS_HOST_PKRU(%rsi), %eax
  wipe edx
  wrpkru
  find_rights edi, rsi
  cmp RIGHTS_HOST_PKRU(%rsi), %eax
  jne forged_rights

// The token is hostile. It must be that of the context which its thread runs.
function donky_gate_exit_plain
  mov %rdi, %r8
  and $(GATE_MAX_THREADS - 1), %edi
  shl $GATE_THREAD_SHIFT, %edi
  lea donky_gate_threads(%rip), %rax
  add %rax, %rdi
  cmpl $0, THREAD_RUNNING(%rdi)
  je forged
  mov THREAD_CONTEXT(%rdi), %rsi
  cmp CONTEXT_TOKEN(%rsi), %r8
  jne forged
  lea donky_gate_resume(%rip), %rax
  mov %rax, CONTEXT_IP(%rsi)
  mov %rsp, CONTEXT_SP(%rsi)
  stmxcsr CONTEXT_MXCSR(%rsi)
  fnstcw CONTEXT_FCW(%rsi)
leave:
  mov THREAD_HOST_SP(%rdi), %rsp
  mov THREAD_HOST_FS(%rdi), %rax
  wrfsbase %rax
  cld
  clear_x87_exceptions
  wipe_vectors
  ldmxcsr (%rsp)
  fldcw 4(%rsp)
  mov THREAD_TOKEN(%rdi), %eax
  find_rights eax, rsi
  movq $0, RIGHTS_BRIDGE(%rsi)
  mov THREAD_SELECTOR(%rdi), %rax
  movb $GATE_SELECTOR_ALLOW, (%rax)
  movl $0, THREAD_RUNNING(%rdi)
  wipe edx, esi, r8d, r9d, r10d, r11d
  add $8, %rsp
  pop %r15
  pop %r14
  pop %r13
  pop %r12
  pop %rbx
  pop %rbp
  ret

// The signal handler finds the true thread from its own stack.
forged:
forged_rights:
  ud2

function donky_gate_abort_keyed
  wipe ecx, edx
  write_host_rights
function donky_gate_abort_plain
  jmp leave

// The one system call that dispatch lets through while the selector blocks.
// Unwinders know a signal frame by these exact bytes.
function donky_sigreturn
  mov $15, %rax
  syscall
  .globl donky_sigreturn_end
  .hidden donky_sigreturn_end
donky_sigreturn_end:
  ud2

function donky_read_fs
  rdfsbase %rax
  ret

function donky_write_fs
  wrfsbase %rdi
  ret

function donky_open_keys
  xor %ecx, %ecx
  rdpkru
  not %edi
  and %edi, %eax
  mov donky_gate_secret(%rip), %r9
  write_host_rights
  wipe r9d
  ret

  .section .note.GNU-stack, "", @progbits

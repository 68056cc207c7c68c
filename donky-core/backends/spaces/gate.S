// A context's ways out of the domain's code and back. Its signal stack is:
//
//   | the bridge                            |
//   | where the domain starts               |
//   | ThreadState                           | <- the token
//   | the gate's stack                      |
//   | the kernel's frames, and the handler  |
//
// A context never waits on the domain's own stack, which may be freed meanwhile.

  .text
  .globl donky_gate, donky_enter, donky_return_to_frame

// With the token in RDI. The domain comes by a jump, and so goes back by one.
donky_gate:
  cld
  mov %rsp, %rsi
  mov %rdi, %rsp
  mov %rdi, %rbx
  call donky_yielded
  mov %rax, %rsp
  mov %rbx, %rdi
  pop %rcx
  jmp *%rcx

// void donky_enter(ThreadState* token, donky_bridge* bridge, uintptr_t stack,
//                  uintptr_t code)
donky_enter:
  mov %rdx, %rsp
  jmp *%rcx

// void donky_return_to_frame(uintptr_t frame)
donky_return_to_frame:
  mov %rdi, %rsp
  jmp donky_raw_sigreturn

  .section .note.GNU-stack, "", @progbits

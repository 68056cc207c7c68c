// The headers of glibc 2.38 and later give these functions new names, for C23.
// The only difference is that the new ones read the prefix 0b, so the old ones
// take their place. See old-glibc.cc.

.macro forward name, to
  .section .text.__isoc23_\name, "ax", @progbits
  .globl __isoc23_\name
  .hidden __isoc23_\name
  .type __isoc23_\name, @function
__isoc23_\name:
  jmp \to@PLT
.endm

.irp name, strtol, strtoll, strtoll_l, strtoul, strtoull, strtoull_l, wcstol, wcstoll, wcstoul, wcstoull
  forward \name, \name
.endr

.irp name, fscanf, sscanf, vsscanf
  forward \name, __isoc99_\name
.endr

  .section .note.GNU-stack, "", @progbits

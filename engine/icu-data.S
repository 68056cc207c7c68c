// All of ICU's locales. With this symbol defined, the linker leaves out the few
// that are in V8's archive.
  .section .rodata.icu, "a"
  .balign 16
  .globl icudt78_dat
icudt78_dat:
  .incbin DONKY_ICU_DATA

  .section .note.GNU-stack, "", @progbits

# The extension's names, which the assembler does not know.
.set ustatus, 0x000
.set uie, 0x004
.set utvec, 0x005
.set uscratch, 0x040
.set uepc, 0x041
.set ucause, 0x042
.set utval, 0x043
.set uip, 0x044
.set dkru, 0x046
.set sedeleg, 0x102
.set sideleg, 0x103

.macro uret
  .word 0x00200073
.endm

// Loads or stores registers in the layout of Linux's mcontext.
#define FCSR (64 * 8)

// All but t6.
.macro integers operation, base
  .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
  \operation x\n, \n * 8(\base)
  .endr
.endm

.macro floats operation, base
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  \operation f\n, (32 + \n) * 8(\base)
  .endr
.endm

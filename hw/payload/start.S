// The first instructions in RAM. The board's ROM names a device tree of its own,
// which knows nothing of Donky, so this starts OpenSBI with ours.
// hw/build/payload.mjs defines the addresses.

.section .text.start, "ax"
.globl _start
_start:
  csrr a0, mhartid
  li a1, DEVICE_TREE
  lla a2, next_stage
  li t0, FIRMWARE
  jr t0

// OpenSBI's struct fw_dynamic_info.
.balign 8
next_stage:
  .dword 0x4942534f  // magic
  .dword 2           // version
  .dword KERNEL
  .dword 1           // in supervisor mode
  .dword 0           // no options
  .dword 0           // on hart 0

/* A flat image at the start of RAM, which is zero beyond it. */
ENTRY(_start)
SECTIONS {
  . = 0x80000000;
  .text : { KEEP(*(.text.start)) *(.text .text.*) }
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
  .data : { *(.data .data.* .sdata .sdata.*) }
  tests : { KEEP(*(tests)) }
  .bss : { *(.bss .bss.* .sbss .sbss.*) }
  image_end = ALIGN(4096);
  /DISCARD/ : { *(.eh_frame .comment) }
}

// The simulated machine's physical addresses, for C++ and assembly on either
// side. RAM, the timer and the console are where the KC705 design has them.
#ifndef HW_SIM_DEVICES_H_
#define HW_SIM_DEVICES_H_

// The core starts here.
#define RAM_BASE 0x80000000
#define RAM_SIZE 0x40000000

// The CLINT. The time counts every second cycle.
#define SOFTWARE_INTERRUPT 0x2000000
#define TIMER_COMPARE 0x2004000
#define TIMER_TIME 0x200bff8

// Of a 16550, only the data and their status. It has no interrupt.
#define CONSOLE_DATA 0x10000000
#define CONSOLE_CONTROL 0x1000000c
#define CONSOLE_DIVISOR_ACCESS 0x80
#define CONSOLE_STATUS 0x10000014
#define CONSOLE_RECEIVED 0x01
#define CONSOLE_READY 0x20
#define CONSOLE_EMPTY 0x40

// The rest exist only in simulation. A write ends it, with that status.
#define SIM_EXIT 0x11000000
// A write of the end prints the words of RAM from the start, in hexadecimal.
#define SIM_DUMP_START 0x11000008
#define SIM_DUMP_END 0x11000010

#endif  // HW_SIM_DEVICES_H_

// What the monitor and a domain agree on: the layout of a context's bridge, and
// the messages in it. Programs need only the sizes.
#ifndef DONKY_ABI_H_
#define DONKY_ABI_H_

#include "donky/api.h"

enum {
  DONKY_ABI_VERSION = 2,
  DONKY_LAST_WORDS_SIZE = 960,
  DONKY_BRIDGE_DATA_SIZE = 128 * 1024,
  DONKY_BRIDGE_SHARED_SIZE = 132 * 1024,
  DONKY_PATH_SIZE = 4096,
  DONKY_IO_SIZE = 32 * 1024,
  DONKY_STACK_SIZE = 1280 * 1024,
  DONKY_SIGNAL_STACK_SIZE = 64 * 1024,
  // A trapped system call resumes this far past the image's entry point, with
  // the registers that the kernel would have seen.
  DONKY_TRAP_OFFSET = 8,
  // The exit status with which a domain says that it ran out of memory.
  DONKY_EXIT_OUT_OF_MEMORY = 12,
};

// Every message is answered by a return. One from the domain carries the serial
// of the innermost message that it has not answered.
enum {
  // These five start the context afresh at the image's entry point, over
  // whatever it was doing. Boot and restore have the words DONKY_BOOT_*.
  DONKY_MESSAGE_BOOT = 1,
  DONKY_MESSAGE_RESTORE,
  // The words of DONKY_SYSCALL_NEW_THREAD. It returns if it goes on to serve.
  DONKY_MESSAGE_THREAD,
  // The signal, and the address of a fault.
  DONKY_MESSAGE_SIGNAL,
  // An address and a size, in whole pages. Those that are not all zeros go to
  // the bridge's data, one after another, and word 0 returns a bit for each.
  DONKY_MESSAGE_DUMP,
  // To the domain: start one more thread that serves. Returns whether it did.
  DONKY_MESSAGE_SPAWN,
  // Either way. `peer` is the callee on the way out and the caller on the way
  // in. The return's entry is a donky_code.
  DONKY_MESSAGE_CALL,
  // To the monitor. The entry is a Linux system call number, or one of
  // DONKY_SYSCALL_*. The return has the result in word 0, any data in words 1
  // to 4, and the bytes charged to the domain in word 5.
  DONKY_MESSAGE_SYSCALL,
  // To the monitor: a function of api.h. The return's entry is a donky_code.
  DONKY_MESSAGE_REQUEST,
  DONKY_MESSAGE_RETURN,
};

// `peer` is the domain's own ID, and `entry` is its argument.
enum {
  DONKY_BOOT_VERSION,  // Replaced by the domain's own in the return.
  DONKY_BOOT_GATE,
  DONKY_BOOT_MEMORY_LIMIT,
  DONKY_BOOT_STACK,
  DONKY_BOOT_RANDOM,  // Two words.
  // A restore has no new stack. The monitor has set its thread pointer.
  DONKY_BOOT_MEMORY_USED = DONKY_BOOT_STACK,
};

// In place of the Linux calls that take a pointer, or that differ by processor.
// In a set of signals, bit 0 is signal 1.
enum {
  DONKY_SYSCALL_SET_THREAD_POINTER = 0x10000,
  // The new thread's ID, and five words for the thread itself. Word 1 returns
  // how many threads have ended so far.
  DONKY_SYSCALL_NEW_THREAD,
  // An address, a count of wakes so far, and a time on CLOCK_MONOTONIC. Returns
  // at once if a later wake has been made.
  DONKY_SYSCALL_WAIT,
  // An address, this wake's place in that count, and how many to wake.
  DONKY_SYSCALL_WAKE,
  // A signal, and whether the domain has a handler for it.
  DONKY_SYSCALL_CATCH,
  // The sets to unblock and then to block. Word 1 returns the earlier mask,
  // and word 2 any signals that must wait for the next message.
  DONKY_SYSCALL_MASK,
  // A thread ID or 0, and a signal.
  DONKY_SYSCALL_RAISE,
  // Whether this context may write code. -ENOSYS if there is no code key. If
  // word 1 returns a function, nothing has changed: call that in place of this.
  DONKY_SYSCALL_OPEN_CODE,
  // Rings the `notify` doorbell.
  DONKY_SYSCALL_NOTIFY,
};

typedef struct donky_message {
  uint16_t kind;
  uint16_t serial;
  uint32_t entry;
  donky_id peer;
  donky_words words;
} donky_message;

// What a system call's pointers point to.
typedef struct donky_io {
  char paths[2][DONKY_PATH_SIZE];
  char buffer[DONKY_IO_SIZE];
} donky_io;

// The time when the latest call began. `monotonic` is 0 if the monitor has not
// read the clock for that call.
typedef struct donky_clock_reading {
  uint64_t cycles;
  uint64_t monotonic;
  uint64_t realtime;
} donky_clock_reading;

typedef struct donky_bridge {
  donky_message message;
  // The start of what the domain wrote to its standard output and error.
  char last_words[DONKY_LAST_WORDS_SIZE];
  // For a backend's own signalling, and for the guest runtime's own state.
  uint64_t backend[352];
  uint64_t guest[24];
  donky_clock_reading clock;
  // In the first context's: a function to call in place of
  // DONKY_SYSCALL_NOTIFY, or 0.
  uint64_t notify_gate;
  // In the first context's: a function `long (int* word, int operation, int
  // value)` that is the kernel's FUTEX_WAIT, with no time limit, and its
  // FUTEX_WAKE. Or 0.
  uint64_t futex_gate;
  uint64_t reserved[2];
  // While it is not 0, the monitor keeps `io` from the domain's signal
  // handlers.
  uint64_t io_in_use;
  // For the two ends of a dcall.
  uint8_t data[DONKY_BRIDGE_DATA_SIZE];
  donky_io io;
  // For the host's and the domain's own use at any time, in the first context's
  // bridge. It is page-aligned, and the monitor never reads it.
  uint8_t shared[DONKY_BRIDGE_SHARED_SIZE];
} donky_bridge;

#endif  // DONKY_ABI_H_

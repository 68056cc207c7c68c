// What the monitor and a domain agree on: the layout of the bridge, the only
// memory that both of them map.
#ifndef DONKY_ABI_H_
#define DONKY_ABI_H_

#include <stdint.h>

enum {
  DONKY_ABI_VERSION = 1,
  DONKY_WORD_COUNT = 6,
  DONKY_LAST_WORDS_SIZE = 960,
  DONKY_BRIDGE_DATA_SIZE = 128 * 1024,
  DONKY_STACK_SIZE = 1280 * 1024,
  // A trapped system call resumes this far past the image's entry point, with
  // the registers that the kernel would have seen.
  DONKY_TRAP_OFFSET = 8,
  // The exit status with which a domain says that it ran out of memory.
  DONKY_EXIT_OUT_OF_MEMORY = 12,
  // Linux has no number for this that is the same on every processor.
  DONKY_SYSCALL_SET_THREAD_POINTER = 0x10000,
};

// The arguments or the results of a dcall. No pointer means anything here.
typedef struct donky_words {
  uint64_t word[DONKY_WORD_COUNT];
} donky_words;

enum {
  // To the domain, once; answered by a return. The words are DONKY_BOOT_*.
  DONKY_MESSAGE_BOOT = 1,
  // Either way.
  DONKY_MESSAGE_CALL,
  // Either way. To the monitor, it carries the serial of the innermost call.
  DONKY_MESSAGE_RETURN,
  // To the monitor. The entry is a Linux system call number. The return has the
  // result in word 0, any data in words 1 to 4, and the bytes charged to the
  // domain in word 5.
  DONKY_MESSAGE_SYSCALL,
};

enum {
  DONKY_BOOT_VERSION,  // Replaced by the domain's own in the return.
  DONKY_BOOT_GATE,
  DONKY_BOOT_MEMORY_LIMIT,
  DONKY_BOOT_RANDOM,  // Two words.
};

typedef struct donky_message {
  uint32_t kind;
  uint32_t entry;
  uint64_t serial;
  donky_words words;
} donky_message;

typedef struct donky_bridge {
  donky_message message;
  // The start of what the domain wrote to its standard output and error.
  char last_words[DONKY_LAST_WORDS_SIZE];
  // For a backend's own signalling.
  uint64_t backend[384];
  // For the two ends of a dcall.
  uint8_t data[DONKY_BRIDGE_DATA_SIZE];
} donky_bridge;

#endif  // DONKY_ABI_H_

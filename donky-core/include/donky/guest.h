// The API for code inside a domain. Nothing behind it is trusted.
#ifndef DONKY_GUEST_H_
#define DONKY_GUEST_H_

#include <stddef.h>
#include <stdint.h>

#include "donky/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

// Serves one dcall, replacing `words` with the results.
typedef void (*donky_entry_fn)(uint32_t entry, donky_words* words);

// main() calls this when it is ready for dcalls.
__attribute__((noreturn)) void donky_serve(donky_entry_fn serve);

// Calls the host, which may call back in before it returns.
void donky_call_host(uint32_t entry, donky_words* words);

// DONKY_BRIDGE_DATA_SIZE bytes that the host can read and write.
uint8_t* donky_bridge_data(void);

// The monitor's count and its limit, in bytes.
size_t donky_memory_used(void);
size_t donky_memory_limit(void);

// A system call without the cost of a trap. Returns -errno on failure.
long donky_syscall(long number, long a, long b, long c, long d, long e, long f);

#ifdef __cplusplus
}
#endif

#endif  // DONKY_GUEST_H_

// A domain's part of the Donky API. api.h has the conventions, and the part
// that the host shares. Nothing behind it is trusted.
//
// libc works as usual for memory, clocks, random bytes, threads
// (pthread_create) and signals (sigaction). A handler may make system calls,
// but it must return, and must leave the bridge's data alone. Files need the
// host's filter.
#ifndef DONKY_GUEST_H_
#define DONKY_GUEST_H_

#include "donky/abi.h"
#include "donky/api.h"

#ifdef __cplusplus
extern "C" {
#endif

// Serves one dcall, replacing `words` with the results.
typedef void (*donky_entry_fn)(uint32_t entry, donky_words* words);

// Makes `serve` the function of one entry, before donky_serve(). Returns false
// if there is no memory.
bool donky_dcall_register(uint32_t entry, donky_entry_fn serve);

// main() calls this when it is ready for dcalls. `others` serves the entries
// that are not registered. If it is null, they fail with DONKY_INVALID.
__attribute__((noreturn)) void donky_serve(donky_entry_fn others);

// `function` runs after each reset, and in each clone, before any dcall. All
// memory is then as it was saved, the state of a random generator included, but
// for the 16 random bytes at getauxval(AT_RANDOM), which are new.
void donky_on_restore(void (*function)(void));

// The `argument` of the domain's options. A child's is 0.
uint32_t donky_argument(void);

// Who made the dcall that this context is serving.
donky_id donky_caller(void);

// Calls the host, which may call back in before it returns. Unlike
// donky_dcall(DONKY_HOST, ...), it ends the domain if no host is listening.
void donky_call_host(uint32_t entry, donky_words* words);

// Returns `words` from the dcall that this context is serving, without leaving
// the present function, and comes back with the entry and the words of the
// context's next dcall, registered or not. When the serving function at last
// returns, it answers the latest dcall. A reset forgets the waiting function.
// Yielding from a dcall that is nested in one of the domain's own ends the
// domain, unless another nested dcall follows.
void donky_yield(uint32_t* entry, donky_words* words);

// Rings the `notify` doorbell of the domain's options, if it has one, and goes
// on. Under "spaces" that needs no thread of the host's.
void donky_notify(void);

// Creates a child on the caller's backend, from an image that the host has lent
// or, for 0, from the caller's own. Its `memory_limit` is taken out of that of
// the domain that the host created. It has no filter and no host.
donky_id donky_child_create(donky_id image, uint64_t memory_limit,
                            donky_error* error);

// This context's DONKY_BRIDGE_DATA_SIZE bytes, which the host can read and
// write.
uint8_t* donky_bridge_data(void);

// The DONKY_BRIDGE_SHARED_SIZE bytes that the host sees through
// donky_domain_shared(). They are the same for every thread and signal handler.
void* donky_bridge_shared(void);

// The monitor's count and its limit, in bytes.
size_t donky_memory_used(void);
size_t donky_memory_limit(void);

// Lets this context write the pages that are both writable and executable, or
// stops it. Returns false if the domain has no `code_key`, and they always are.
bool donky_code_open(bool open);

// A system call without the cost of a trap. Returns -errno on failure.
long donky_syscall(long number, long a, long b, long c, long d, long e, long f);

#ifdef __cplusplus
}
#endif

#endif  // DONKY_GUEST_H_

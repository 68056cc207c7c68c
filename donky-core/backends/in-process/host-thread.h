// Readies the process, and each thread that enters domains.
//
// A thread gets a slot in one reserved area. A signal handler finds the thread
// from the address of its own stack, which a domain cannot choose.
//
//   | guard | signal stack (key 0) | selector page (the public key) |
//
// The kernel reads the selector with the rights of whoever makes a system call.
// It therefore has a key of its own, the public key, which domains can read and
// the host can write.
#ifndef DONKY_BACKENDS_IN_PROCESS_HOST_THREAD_H_
#define DONKY_BACKENDS_IN_PROCESS_HOST_THREAD_H_

#include "donky-core/backends/in-process/gate.h"

namespace donky {

// The calling thread's state, set up on first use.
GateThread* CurrentThread(donky_error* error);

// For signal handlers. The thread whose signal stack holds `sp`, or null.
GateThread* ThreadOfSignalStack(uintptr_t sp);

// -1 if the machine has no protection keys. Valid after CurrentThread().
int PublicKey();

// The two bits of PKRU that deny access and writing to `key`.
constexpr uint32_t KeyBits(int key) { return 3U << (2 * key); }

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_HOST_THREAD_H_

// Inside the guest runtime.
//
// libc makes system calls before it has relocated the image or set up TLS. So
// all but libc-calls.cc use no relocated data, no TLS and no function of libc.
#ifndef DONKY_GUEST_RUNTIME_H_
#define DONKY_GUEST_RUNTIME_H_

#include <cstdint>

#include "donky/guest.h"

namespace donky::guest {

// Replaces `words` with the monitor's reply, and returns its result.
long AskMonitor(long number, donky_words* words);

// The arguments of the next yield, for tests that forge one.
uint64_t Token();
uint64_t Gate();

// Appends to the bridge's last words.
void Say(const char* text, size_t size);

// Nanoseconds, from CLOCK_REALTIME or else from CLOCK_MONOTONIC.
uint64_t ReadClock(bool realtime);

// Makes the next reading come from the monitor, so that a call never sees a
// time earlier than its caller did.
void ExpireClock();

}  // namespace donky::guest

#endif  // DONKY_GUEST_RUNTIME_H_

// Keeps the host's signal handlers working beside domains.
//
// Left alone, a handler would run on a domain's stack and TLS with its system
// calls trapped. Under keys it could not even read the dispatch selector. So
// the kernel is only ever given HandleSignal(), and the host's handlers are
// kept in a table: those installed so far, and those that it installs later
// through sigaction() or signal(). No thread's mask gains a signal.
#ifndef DONKY_BACKENDS_IN_PROCESS_HOST_SIGNALS_H_
#define DONKY_BACKENDS_IN_PROCESS_HOST_SIGNALS_H_

#include <csignal>

namespace donky {

// Once for the process.
void WrapHostSignals();

// Lets the calling thread take faults and timeouts.
void UnblockMonitorSignals();

// Does what the host asked for `signal`, from inside HandleSignal().
void DeliverToHost(int signal, siginfo_t* info, void* frame);

// In signal-handler.cc.
void HandleSignal(int signal, siginfo_t* info, void* frame);

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_HOST_SIGNALS_H_

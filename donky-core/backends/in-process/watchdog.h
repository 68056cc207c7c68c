// One thread that signals every thread whose domain has passed its deadline.
// Setting a deadline normally takes no system call and no lock.
#ifndef DONKY_BACKENDS_IN_PROCESS_WATCHDOG_H_
#define DONKY_BACKENDS_IN_PROCESS_WATCHDOG_H_

#include "donky-core/backends/in-process/gate.h"

namespace donky {

// SIGRTMAX - 3. Real-time signals queue, so it never merges with another.
constexpr int kTimeoutSignal = 61;

// Calls must not overlap. Later ones do nothing.
bool StartWatchdog(donky_error* error);

// `thread` is the calling thread's.
void Watch(GateThread* thread);
void Unwatch(GateThread* thread);
// Before each run of a domain, even with no deadline. After the run, the thread
// sets its `deadline` to kNever.
void SetDeadline(GateThread* thread, Nanos deadline);

// From any thread: if `thread` is running a domain, its deadline has passed.
void InterruptNow(GateThread* thread);

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_WATCHDOG_H_

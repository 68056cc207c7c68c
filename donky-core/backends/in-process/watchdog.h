// One thread that signals every thread whose domain has passed its deadline.
// Setting a deadline normally takes no system call and no lock.
#ifndef DONKY_BACKENDS_IN_PROCESS_WATCHDOG_H_
#define DONKY_BACKENDS_IN_PROCESS_WATCHDOG_H_

#include "donky-core/monitor/base.h"

namespace donky {

// SIGRTMAX - 3. Real-time signals queue, so it never merges with another.
constexpr int kTimeoutSignal = 61;

// Each thread has one. It is kNever unless a domain is running.
using Deadline = std::atomic<Nanos>;

// Calls must not overlap. Later ones do nothing.
bool StartWatchdog(donky_error* error);

// `deadline` is the calling thread's.
void Watch(Deadline* deadline);
void Unwatch(Deadline* deadline);
// Before each run of a domain, even with no deadline. It is a full fence. After
// the run, the thread sets `deadline` to kNever.
void SetDeadline(Deadline* deadline, Nanos time);

// From any thread: if the thread of `deadline` is running a domain, its time
// has passed. That thread may have ended.
void InterruptNow(Deadline* deadline);

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_WATCHDOG_H_

// setTimeout() and its relatives. A timer belongs to the call that set it.
#ifndef DONKY_ENGINE_TIMERS_H_
#define DONKY_ENGINE_TIMERS_H_

#include "engine/turn.h"
#include "engine/values.h"

namespace donky {

void SetTimeout(const CallInfo& info);
void SetInterval(const CallInfo& info);
void ClearTimer(Value given);

// When the call's first timer is due, in Seconds(), or infinity.
double NextTimerTime(CallId call);

// Runs the call's first timer, if it was due before `time`.
bool RunTimer(CallId call, double time);

void DropTimers(CallId call);

}  // namespace donky

#endif  // DONKY_ENGINE_TIMERS_H_

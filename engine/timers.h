// setTimeout() and its relatives. A timer belongs to the call that set it.
#ifndef DONKY_ENGINE_TIMERS_H_
#define DONKY_ENGINE_TIMERS_H_

#include "engine/turn.h"
#include "engine/values.h"

namespace donky {

void SetTimeout(const CallInfo& info);
void SetInterval(const CallInfo& info);
void SetImmediate(const CallInfo& info);
// For the runtime's own timers, whose loss is not reported.
void SetQuietTimeout(const CallInfo& info);
void ClearTimer(Value given);

// A timer without `ref` still fires, but `untilIdle` does not wait for it, and
// its loss is not reported. Returns whether there is such a timer.
bool RefTimer(double id, bool ref);

// Whether the call has a timer with `ref`.
bool WaitsForTimers(CallId call);

// When the first timer is due, in Seconds(), or infinity.
double NextTimerTime();
double NextTimerTime(CallId call);

// The owner of the first timer, if that is due, or else 0.
CallId CallOfDueTimer();

// Runs the call's first timer, if it is due.
void RunTimer(CallId call);

// For the end of a turn, after its promise jobs. An interval is cleared when
// three of its ticks in a row have been stopped.
void EndTick();
// How many have been since this was last asked.
uint64_t TakeClearedIntervals();

// For undoing a call, whose timers have all gone.
double LastTimerId();
void SetLastTimerId(double id);

// Returns how many of the script's timers were lost.
uint64_t DropTimers(CallId call);

}  // namespace donky

#endif  // DONKY_ENGINE_TIMERS_H_

// Stopping a script, and keeping the tenant.
#ifndef DONKY_ENGINE_STOP_H_
#define DONKY_ENGINE_STOP_H_

#include "v8-isolate.h"

namespace donky {

void InstallSignalHandlers(v8::Isolate* isolate);

// Whether this turn must end. V8 forgets a termination once it has unwound the
// script, so test this before anything that could run more of it.
bool Stopping();

// Makes Stopping() true, and ends the script at its next loop or call.
void BeginStop();

// For a function that a script has called. Makes its return unwind the script,
// where V8 would run on to the next loop or call.
void StopScript();

// Lets scripts run again.
void EndStop();

// How many turns have been stopped. A stop runs no `finally`, so this is how
// the runtime learns that what it began will never end.
uint32_t StopCount();

}  // namespace donky

#endif  // DONKY_ENGINE_STOP_H_

// What becomes of the promises that wait for dropped work.
//
// A script may keep such a promise, as in `loading ??= fetch(url)`, and every
// later call that awaited it would hang. So it is rejected. That runs the
// script's handlers, so it takes a turn of its own, for which the host allows
// little time and no further work.
#ifndef DONKY_ENGINE_DROPPED_H_
#define DONKY_ENGINE_DROPPED_H_

#include "engine/turn.h"
#include "engine/values.h"

namespace donky {

// For a host function's promise, and for the callback of a timer.
void AddOrphan(v8::Global<v8::Promise::Resolver> resolver);
void AddOrphan(v8::Global<v8::Function> callback);
bool HasOrphans();

// For the runtime. `hook` gets an error in the clean-up turn, if the call that
// owns this turn is dropped before ForgetDropped().
double WhenDropped(v8::Local<v8::Function> hook);
void ForgetDropped(double id);
// For a call that has ended, with work `dropped` or with none left.
void EndHooks(CallId call, bool dropped);

// The clean-up turn.
void RejectOrphans();

Value DroppedError();

}  // namespace donky

#endif  // DONKY_ENGINE_DROPPED_H_

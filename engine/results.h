// The promises that calls have returned, from turn to turn.
#ifndef DONKY_ENGINE_RESULTS_H_
#define DONKY_ENGINE_RESULTS_H_

#include "engine/turn.h"
#include "engine/values.h"

namespace donky {

// Keeps a pending promise as the call's result. If another call's turn settles
// it, the host is asked to resume this call, so that it pays for its own copy.
void AwaitResult(CallId call, v8::Local<v8::Promise> promise, bool discard);

bool AwaitsResult(CallId call);
// Whether it has settled, and has yet to be taken.
bool HasResult(CallId call);

// Asks for a turn of a call that awaits its result, unless this is one.
void Wake(CallId call);

// The call's outcome, which is kPending unless its promise has now settled.
Message TakeResult(CallId call);

// The outcome of a promise that has settled.
Message EncodeSettled(v8::Local<v8::Promise> promise, bool discard);

void DropResult(CallId call);

}  // namespace donky

#endif  // DONKY_ENGINE_RESULTS_H_

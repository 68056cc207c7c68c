// Where a script waits. No frame of it is running then, so its place comes from
// the async functions that await a promise.
#ifndef DONKY_ENGINE_ERRORS_AWAITS_H_
#define DONKY_ENGINE_ERRORS_AWAITS_H_

#include "engine/turn.h"
#include "engine/values.h"
#include "v8-call-sites.h"

namespace donky {

struct HostPromise {
  v8::Local<v8::Promise> promise;
  // What CallerFrame() gave, for when nothing awaits it. It may be empty.
  v8::call_sites::List caller;
};

// The script's innermost frame.
v8::call_sites::List CallerFrame();

// Gives a stack to the error with which the promise is about to be rejected.
void PlaceRejection(const HostPromise& rejected, Value error);

// The frames that keep the call from its result. It may be empty.
v8::call_sites::List WaitingFrames(CallId call, int limit);

}  // namespace donky

#endif  // DONKY_ENGINE_ERRORS_AWAITS_H_

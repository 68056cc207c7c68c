// Where a call was when its time ran out.
#ifndef DONKY_ENGINE_ERRORS_WHERE_H_
#define DONKY_ENGINE_ERRORS_WHERE_H_

#include "engine/turn.h"
#include "engine/values.h"
#include "v8-call-sites.h"

namespace donky {

// Lines of a stack, each of which starts with a newline, or an empty string. It
// runs in a turn of its own: after any turn of `call` has unwound, and before
// the call's work is dropped.
String Where(CallId call);

// Lets go of the frames of the call's stopped turn, and of all that they hold.
void ForgetStop(CallId call);

extern const v8::call_sites::Hooks kStackHooks;

// Gives those to V8. Call it once, before any script runs.
void InstallStacks();

}  // namespace donky

#endif  // DONKY_ENGINE_ERRORS_WHERE_H_

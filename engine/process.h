// What the host and the runtime's `process` have to say to each other.
#ifndef DONKY_ENGINE_PROCESS_H_
#define DONKY_ENGINE_PROCESS_H_

#include "engine/values.h"

namespace donky::process {

// The first time, this gives the tenant Node's globals.
// It returns false if the hook below has thrown.
bool Configure(v8::Local<v8::Object> given);
// `hook` is called after each later Configure().
void OnSettings(v8::Local<v8::Function> hook);
// What Configure() last got. Undefined without `nodeCompat`.
Value Settings();

void OnExit(v8::Local<v8::Function> hook);
// Returns what the hook does, or undefined if there is none.
MaybeValue RunExitHook(Value last);

}  // namespace donky::process

#endif  // DONKY_ENGINE_PROCESS_H_

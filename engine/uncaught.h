// What nothing has caught goes to the script's own listeners, such as `onerror`
// and process.on('uncaughtException'), and then to the host.
#ifndef DONKY_ENGINE_UNCAUGHT_H_
#define DONKY_ENGINE_UNCAUGHT_H_

#include "engine/values.h"

namespace donky {

// runtime/engine.d.ts says what `hook` gets.
void OnUncaught(v8::Local<v8::Function> hook);
bool HasUncaughtHooks();

// Tells only the listeners, and returns whether they have dealt with it.
bool OfferUncaught(Value thrown);
void HandleUncaught(Value thrown);
void HandleRejection(v8::Local<v8::Promise> promise);
// For a promise that got a handler after HandleRejection().
void HandleLateHandler(v8::Local<v8::Promise> promise);

}  // namespace donky

#endif  // DONKY_ENGINE_UNCAUGHT_H_

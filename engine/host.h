// The host's functions, and the promises that they return.
#ifndef DONKY_ENGINE_HOST_H_
#define DONKY_ENGINE_HOST_H_

#include "engine/turn.h"
#include "engine/values.h"

namespace donky {

v8::MaybeLocal<v8::Function> NewHostFunction(uint32_t number);

// Settles one of this turn's call's promises, and uses the room that it leaves.
void SettleHostPromise(uint64_t promise, const Message& outcome);

// The call's promises will never settle.
void DropHostPromises(CallId call);

// Tells the host of what nothing caught.
void ReportUncaught(Value thrown);

}  // namespace donky

#endif  // DONKY_ENGINE_HOST_H_

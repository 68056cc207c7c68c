// The host's functions, and the promises that they return.
#ifndef DONKY_ENGINE_HOST_H_
#define DONKY_ENGINE_HOST_H_

#include <vector>

#include "engine/errors/awaits.h"
#include "engine/turn.h"
#include "engine/values.h"

namespace donky {

v8::MaybeLocal<v8::Function> NewHostFunction(double number);

// For a `settle` or a `credit` of this turn's call. It uses the host's room.
void SettleHostPromise(Request request);

bool HasHostPromises(CallId call);
// The oldest of them.
std::vector<HostPromise> HostPromisesOf(CallId call, size_t most);

// Returns how many were lost: those that the host has not been asked for, and
// those whose result the script was waiting for.
uint64_t DropHostPromises(CallId call);

// Tells the host of what nothing caught.
void ReportUncaught(Value thrown);

}  // namespace donky

#endif  // DONKY_ENGINE_HOST_H_

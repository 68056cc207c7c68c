// The first turn of each kind of call.
#ifndef DONKY_ENGINE_REQUESTS_H_
#define DONKY_ENGINE_REQUESTS_H_

#include "engine/channel.h"

namespace donky {

// Returns the call's outcome, which is empty if it waits for a promise or the
// turn is stopping.
Message BeginCall(Request&& request);

}  // namespace donky

#endif  // DONKY_ENGINE_REQUESTS_H_

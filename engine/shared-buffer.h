// A region of the host's, as a SharedArrayBuffer.
#ifndef DONKY_ENGINE_SHARED_BUFFER_H_
#define DONKY_ENGINE_SHARED_BUFFER_H_

#include "engine/values.h"

namespace donky {

// Serves protocol::kShare. May throw.
v8::MaybeLocal<v8::Value> ShareRegion(donky_id region, Value name,
                                      Value lengths);

}  // namespace donky

#endif  // DONKY_ENGINE_SHARED_BUFFER_H_

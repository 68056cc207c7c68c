// A region of the host's, as a SharedArrayBuffer.
#ifndef DONKY_ENGINE_SHARED_BUFFER_H_
#define DONKY_ENGINE_SHARED_BUFFER_H_

#include "engine/values.h"

namespace donky {

// The first `length` bytes of a region of `size`. May throw.
MaybeValue AttachRegion(double region, double size, double length);

// Serves protocol::kShare. May throw.
v8::MaybeLocal<v8::Value> ShareRegion(donky_id region, Value name,
                                      Value lengths);

}  // namespace donky

#endif  // DONKY_ENGINE_SHARED_BUFFER_H_

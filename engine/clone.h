// V8's own structured clone, for copies that stay inside the tenant.
#ifndef DONKY_ENGINE_CLONE_H_
#define DONKY_ENGINE_CLONE_H_

#include "engine/values.h"

namespace donky {

// Throws a DataCloneError that names what cannot be copied.
MaybeValue Clone(Value value);

// `type` is an index of protocol::kErrorTypes. V8's API has no other way to
// make an EvalError or a URIError. `message` may be empty.
MaybeValue NewError(uint8_t type, String message);

}  // namespace donky

#endif  // DONKY_ENGINE_CLONE_H_

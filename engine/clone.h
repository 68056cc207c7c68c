// V8's own structured clone, for copies that stay inside the tenant.
#ifndef DONKY_ENGINE_CLONE_H_
#define DONKY_ENGINE_CLONE_H_

#include "engine/reader.h"

namespace donky {

// runtime/engine.d.ts describes it.
MaybeValue Clone(Value value, const List<v8::Object>& transferred,
                 v8::Local<v8::Function> copy, v8::Local<v8::Function> finish,
                 v8::Local<v8::Function> refuse);

// Whether V8 can write `value` for another isolate. If not, it throws a
// DataCloneError that names what cannot be copied.
bool CheckCloneable(Value value);

// `type` is an index of protocol::kErrorTypes. V8's API has no other way to
// make an EvalError or a URIError. `message` may be empty.
MaybeValue NewError(uint8_t type, String message);

}  // namespace donky

#endif  // DONKY_ENGINE_CLONE_H_

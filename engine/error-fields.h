// What structured clone leaves out of an error: a name of its own, and its
// other fields. They follow a message's values, in a list (see protocol.h).
#ifndef DONKY_ENGINE_ERROR_FIELDS_H_
#define DONKY_ENGINE_ERROR_FIELDS_H_

#include "engine/values.h"

namespace donky {

// V8 does not say whether it has written an error, and a search of every value
// would be slow. This looks for the bytes of one that has a stack or a message.
bool MayHoldError(std::span<const uint8_t> message);

// Lists the errors in `value`, with the fields that `can_copy` accepts. The
// search goes past no getter but an error's own. It never throws.
v8::Local<v8::Array> ListErrors(Value value, bool (*can_copy)(Value));

// Gives the host's errors their fields, and the script's stack. May throw.
bool RestoreErrors(v8::Local<v8::Array> list);

// A stand-in for an error whose cause cannot be copied. It never throws.
Value WithoutCause(v8::Local<v8::Object> error);

// Copies the own enumerable properties of `from`. May throw.
bool CopyProperties(v8::Local<v8::Object> from, v8::Local<v8::Object> to);

}  // namespace donky

#endif  // DONKY_ENGINE_ERROR_FIELDS_H_

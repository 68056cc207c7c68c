// Finds the promises that a timer would have settled. A timer knows only its
// callback, which is a promise's `resolve` or `reject`, or a closure that names
// one, as in `setTimeout(() => resolve(value))`.
#ifndef DONKY_ENGINE_SETTLERS_H_
#define DONKY_ENGINE_SETTLERS_H_

#include "engine/values.h"

namespace donky {

// It does not run `callback`. May throw.
void RejectWhatItSettles(v8::Local<v8::Function> callback, Value error);

}  // namespace donky

#endif  // DONKY_ENGINE_SETTLERS_H_

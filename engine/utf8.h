// UTF-8, for TextEncoder and TextDecoder. runtime/engine.d.ts describes each
// function.
#ifndef DONKY_ENGINE_UTF8_H_
#define DONKY_ENGINE_UTF8_H_

#include "engine/values.h"

namespace donky::utf8 {

double Length(String text);
Value Write(String text, v8::Local<v8::ArrayBufferView> to);
MaybeValue Decode(v8::Local<v8::ArrayBufferView> from);

}  // namespace donky::utf8

#endif  // DONKY_ENGINE_UTF8_H_

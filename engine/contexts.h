// Further contexts, and handles that cross between isolates: what
// runtime/isolate.ts needs of V8. runtime/engine.d.ts describes each function.
#ifndef DONKY_ENGINE_CONTEXTS_H_
#define DONKY_ENGINE_CONTEXTS_H_

#include "engine/modules.h"
#include "engine/values.h"

namespace donky::contexts {

MaybeValue New();
MaybeValue Serialize(Value value, v8::Local<v8::Array> handles);
MaybeValue Deserialize(v8::Local<v8::ArrayBufferView> view,
                       v8::Local<v8::Array> handles);
void Watch(v8::Local<v8::Object> object, double number);
Value TakeCollected(bool collect_now);
Value HeapStatistics();
void OnMeta(modules::Record record, v8::Local<v8::Function> initialize);

// Whether it is a shared, resizable or large buffer, or a view of one.
// Serialize() leaves those to its caller, as it does handles.
bool IsSpecialBuffer(v8::Local<v8::Object> object);

}  // namespace donky::contexts

#endif  // DONKY_ENGINE_CONTEXTS_H_

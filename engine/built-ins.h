// The language's built-ins, as they are before any script runs. The runtime
// uses this record, and never what a script may have put in their place.
#ifndef DONKY_ENGINE_BUILT_INS_H_
#define DONKY_ENGINE_BUILT_INS_H_

#include "engine/reader.h"

namespace donky::built_ins {

// Call it in the tenant's context, before anything is added to that.
void Capture();

// runtime/engine.d.ts describes these. They may throw.
v8::Local<v8::Object> Globals();
v8::Local<v8::Object> FirstOriginals();
MaybeValue Snapshots();
MaybeValue SharedKeys();

// Takes a snapshot of each class among a part's exports, of its prototype, and
// of all that they inherit from. May throw.
void Share(const List<v8::Value>& exports);

}  // namespace donky::built_ins

#endif  // DONKY_ENGINE_BUILT_INS_H_

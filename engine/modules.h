// V8's modules, for the loader in runtime/modules.ts. It knows each by a
// number, and runtime/engine.d.ts has the types of these functions.
#ifndef DONKY_ENGINE_MODULES_H_
#define DONKY_ENGINE_MODULES_H_

#include "engine/compile.h"
#include "engine/reader.h"

namespace donky::modules {

// Makes import() and import.meta work.
void Install(v8::Isolate* isolate);

// A number that Compile() or Synthesize() has returned.
struct Id {
  uint32_t index = 0;
};

// See reader.h.
bool Is(Value value, Id* out);

std::optional<uint32_t> Compile(String name, String text, Cache cache,
                                Offsets offsets);
std::optional<uint32_t> Synthesize(String name, const List<v8::String>& names,
                                   const List<v8::Value>& values);
MaybeValue Requests(Id id);
void Link(Id id, const List<v8::Value>& imports);
void OnImport(v8::Local<v8::Function> load);
void Instantiate(Id id);
MaybeValue Evaluate(Id id, bool at_once);
MaybeValue Namespace(Id id);

}  // namespace donky::modules

#endif  // DONKY_ENGINE_MODULES_H_

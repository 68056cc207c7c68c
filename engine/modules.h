// V8's modules, for runtime/modules/. runtime/engine.d.ts has the types of
// these functions.
#ifndef DONKY_ENGINE_MODULES_H_
#define DONKY_ENGINE_MODULES_H_

#include "engine/compile.h"
#include "engine/reader.h"

namespace donky::modules {

// Makes import() and import.meta work.
void Install(v8::Isolate* isolate);

// JavaScript holds a module through an opaque object, and nothing here keeps a
// module alive once that has gone.
struct Record {
  v8::Local<v8::Module> module;
};

// See reader.h.
bool Is(Value value, Record* out);

// runtime/modules/entry.ts has the same numbers. A module that waits at its
// top level, or for another module, is running.
enum Status : uint8_t { kUnlinked, kLinked, kRunning, kFinished, kFailed };

MaybeValue Compile(String name, String text, Cache cache, Offsets offsets);
MaybeValue Synthesize(String name, const List<v8::String>& names,
                      v8::Local<v8::Function> run);
MaybeValue Requests(Record record);
MaybeValue Attributes(Record record);
bool IsAsync(Record record);
void OnImport(v8::Local<v8::Function> load);
void Instantiate(Record root, const List<v8::Array>& graph);
uint32_t StatusOf(Record record);
MaybeValue Evaluate(Record record, bool at_once);
MaybeValue Namespace(Record record);

}  // namespace donky::modules

#endif  // DONKY_ENGINE_MODULES_H_

// V8's modules, for the loader in runtime/modules.ts. It knows each by a
// number, and runtime/engine.d.ts has the types of these functions.
#ifndef DONKY_ENGINE_MODULES_H_
#define DONKY_ENGINE_MODULES_H_

#include "engine/values.h"

namespace donky::modules {

// Makes import() and import.meta work.
void Install(v8::Isolate* isolate);

void Compile(const CallInfo& info);
void Synthesize(const CallInfo& info);
void Requests(const CallInfo& info);
void Link(const CallInfo& info);
void OnImport(const CallInfo& info);
void Instantiate(const CallInfo& info);
void Evaluate(const CallInfo& info);
void Namespace(const CallInfo& info);

}  // namespace donky::modules

#endif  // DONKY_ENGINE_MODULES_H_

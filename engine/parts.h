// The parts of the runtime that are written in TypeScript, in runtime/. Each is
// compiled when it is first needed, so that start-up pays for none.
#ifndef DONKY_ENGINE_PARTS_H_
#define DONKY_ENGINE_PARTS_H_

#include "engine/values.h"

namespace donky {

// These may throw.
v8::MaybeLocal<v8::Value> ExportOf(std::string_view part, Value name);
v8::MaybeLocal<v8::Value> CallPart(std::string_view part, Value name,
                                   Value arguments);

}  // namespace donky

#endif  // DONKY_ENGINE_PARTS_H_

// The parts of the runtime that are written in TypeScript, in runtime/. Each is
// compiled when it is first needed, so that start-up pays for none.
// docs/runtime.md says how they are kept from a script's reach.
#ifndef DONKY_ENGINE_PARTS_H_
#define DONKY_ENGINE_PARTS_H_

#include "engine/values.h"

namespace donky {

// Call it once, in the context where the sealed parts will run.
void InstallParts();

// Whether the host drives this tenant through the isolated-vm layer.
bool IsIsolateLayer();

bool IsPrivatePart(std::string_view name);

// These may throw.
MaybeValue ExportOf(std::string_view part, Value name);
MaybeValue PrivateExportOf(std::string_view part, Value name);
MaybeValue CallPart(std::string_view part, Value name,
                    std::span<Value> arguments);

}  // namespace donky

#endif  // DONKY_ENGINE_PARTS_H_

// The object that the runtime's parts know as `engine`. runtime/engine.d.ts has
// its type.
#ifndef DONKY_ENGINE_NATIVES_H_
#define DONKY_ENGINE_NATIVES_H_

#include <span>
#include <utility>

#include "engine/values.h"

namespace donky {

using NativeEntry = std::pair<const char*, v8::FunctionCallback>;

// Each is in the natives.cc of the folder of that name.
std::span<const NativeEntry> CompressionNatives();
std::span<const NativeEntry> CryptoNatives();
std::span<const NativeEntry> DebuggerNatives();
std::span<const NativeEntry> ErrorNatives();
std::span<const NativeEntry> HandleNatives();
std::span<const NativeEntry> InspectNatives();
std::span<const NativeEntry> NodeNatives();
std::span<const NativeEntry> ReplNatives();
std::span<const NativeEntry> WebNatives();

MaybeValue Natives();

}  // namespace donky

#endif  // DONKY_ENGINE_NATIVES_H_

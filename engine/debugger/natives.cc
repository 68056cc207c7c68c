#include "engine/natives.h"

#include "engine/debugger/debugger.h"
#include "engine/reader.h"

namespace donky {
namespace {

constexpr NativeEntry kNatives[] = {
    {"showInConsole", Native<debugger::ShowInConsole>},
    {"showContext", Native<debugger::ShowContext>},
};

}  // namespace

std::span<const NativeEntry> DebuggerNatives() { return kNatives; }

}  // namespace donky

// Readies an engine whose snapshot will serve many short calls, each from a
// reset. Whatever V8 compiles or learns in such a call is lost with it.
//
// The host runs made-up calls in a clone that nobody sees, and has the engine
// undo each: the heap is rolled back, but for V8's maps, feedback and baseline
// code. Only then is anything optimised, so optimised code never relies on what
// those calls did. If one has done something that cannot be undone, the host
// throws the clone away.
#ifndef DONKY_ENGINE_WARM_UP_H_
#define DONKY_ENGINE_WARM_UP_H_

#include <string_view>

#include "engine/reader.h"

namespace donky::warm_up {

// protocol/warm-up.ts has the steps.
MaybeValue TakeStep(String name, const List<v8::Value>& arguments);

// Whether the native leaves nothing, outside the heap and its own call's work,
// that a script could notice later. Every other native must call Spoil().
bool CanUndo(std::string_view native);

// For a change to the engine's own state. The two texts make up the reason.
void Spoil(std::string_view how, std::string_view what = {});
// Loading a part is such a change, but the host can have it loaded first.
void OnPartLoaded(std::string_view part);

}  // namespace donky::warm_up

#endif  // DONKY_ENGINE_WARM_UP_H_

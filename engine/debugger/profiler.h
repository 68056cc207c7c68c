// CPU profiles. V8's profiler needs a thread, and the registers at a signal. A
// domain may have neither. So each of the host's signals notes the time, and
// the stack is read when V8 next looks for an interrupt.
#ifndef DONKY_ENGINE_DEBUGGER_PROFILER_H_
#define DONKY_ENGINE_DEBUGGER_PROFILER_H_

#include "engine/debugger/relay.h"

namespace donky::debugger {

// Each session has at most one profile.
void StartProfile(uint32_t session, int64_t interval_us);
void StopProfile(const Command& request, std::string_view base_url);
void DropProfile(uint32_t session);
void DropProfiles();

// For the signal's handler. Returns whether TakeSamples() is wanted.
bool NoteTick();
void TakeSamples();

}  // namespace donky::debugger

#endif  // DONKY_ENGINE_DEBUGGER_PROFILER_H_

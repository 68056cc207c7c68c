// The signals by which the host reaches a script that is being debugged.
// inspector.ts has the messages. A domain with no handler ignores both, as it
// must if one arrives after a reset.
#ifndef DONKY_PROTOCOL_INSPECTOR_H_
#define DONKY_PROTOCOL_INSPECTOR_H_

#include <csignal>

namespace donky::protocol {

// The host has a command that should not wait for the turn to end.
constexpr int kCommandSignal = SIGURG;
// The profiler should take a sample.
constexpr int kSampleSignal = SIGWINCH;

}  // namespace donky::protocol

#endif  // DONKY_PROTOCOL_INSPECTOR_H_

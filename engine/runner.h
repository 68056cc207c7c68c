// Carries out the host's requests: in dcalls, and from the ring.
#ifndef DONKY_ENGINE_RUNNER_H_
#define DONKY_ENGINE_RUNNER_H_

#include <optional>

#include "engine/channel.h"

namespace donky {

// Serves this dcall and every later one.
[[noreturn]] void Serve(uint32_t entry, donky_words* words);

// From a turn: sends a reply, serves the calls that the host nests, and returns
// the answer. There is none if the turn must stop.
std::optional<Request> Ask(const protocol::Frame& frame, Bytes message);

}  // namespace donky

#endif  // DONKY_ENGINE_RUNNER_H_

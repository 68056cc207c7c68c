// The host's end of the bridge protocol (engine/protocol.h): messages of any
// size over dcalls. It knows nothing of Node.
#ifndef DONKY_NODE_ADDON_BINDING_CHANNEL_H_
#define DONKY_NODE_ADDON_BINDING_CHANNEL_H_

#include <functional>
#include <span>
#include <vector>

#include "donky/donky.h"

namespace donky {

using Bytes = std::span<const uint8_t>;

// Given a host call and its message, returns the answer. That must stay valid
// until the next host call, or until the request ends.
using HostHandler = std::function<Bytes(uint32_t call, Bytes message)>;

// Sends `message` and waits for `reply`. A domain that breaks the protocol is
// ended with DONKY_FAULT.
bool Request(donky_domain* domain, uint32_t request, Bytes message,
             uint64_t timeout_ns, const HostHandler& handler,
             std::vector<uint8_t>* reply, donky_error* error);

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_CHANNEL_H_

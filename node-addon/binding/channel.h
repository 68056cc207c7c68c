// The host's end of the bridge protocol (engine/protocol.h): one turn, with
// messages of any size, over dcalls. It knows nothing of Node.
#ifndef DONKY_NODE_ADDON_BINDING_CHANNEL_H_
#define DONKY_NODE_ADDON_BINDING_CHANNEL_H_

#include <functional>
#include <span>
#include <vector>

#include "donky/donky.h"

namespace donky {

using Bytes = std::span<const uint8_t>;

struct Turn {
  uint32_t request;
  uint64_t call;
  uint64_t argument;
  Bytes message;
  // 0 is none.
  uint64_t timeout_ns;
  uint64_t grace_ns;
  // The domain's total CPU time at which the turn is stopped. 0 is none.
  uint64_t cpu_limit_ns;
  // Whether the host wants protocol::kPoll now and then.
  bool polled;
  // Whether a host function of the same tenant is asking.
  bool nested;
};

struct HostCall {
  uint32_t kind;
  donky_words words;
  Bytes message;
};

// Returns the answer. That must stay valid until the next host call other than
// protocol::kPoll, or until the turn ends.
using HostHandler = std::function<Bytes(const HostCall& call)>;

struct Reply {
  // If its code is DONKY_TIMEOUT and the domain is alive, the turn was stopped
  // and its call has been dropped.
  donky_error error;
  std::vector<uint8_t> message;
  uint64_t delay_us;
};

// A domain that breaks the protocol is ended with DONKY_FAULT.
Reply RunTurn(donky_domain* domain, const Turn& turn,
              donky_cancellation* cancellation, const HostHandler& handler);

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_CHANNEL_H_

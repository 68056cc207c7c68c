// The engine's end of the bridge: messages of any size.
#ifndef DONKY_ENGINE_CHANNEL_H_
#define DONKY_ENGINE_CHANNEL_H_

#include <cstdlib>
#include <memory>

#include "donky/guest.h"
#include "engine/protocol.h"

namespace donky {

struct Message {
  struct Free {
    void operator()(uint8_t* bytes) const { free(bytes); }
  };

  std::unique_ptr<uint8_t, Free> bytes;
  size_t size = 0;
};

Message NewMessage(size_t size);

// Takes the message that came with `words`.
Message Receive(const donky_words& words);

// Returns the words to send it with.
donky_words Send(const Message& message);

// Returns the host's answer.
Message CallHost(protocol::HostCall call, const Message& message,
                 uint64_t first = 0, uint64_t second = 0, uint64_t third = 0);

// Ends the domain with DONKY_MEMORY_LIMIT.
[[noreturn]] void ExitOutOfMemory();

}  // namespace donky

#endif  // DONKY_ENGINE_CHANNEL_H_

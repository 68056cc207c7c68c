#include "engine/channel.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "engine/protocol.h"

namespace donky {
namespace {

constexpr size_t kPart = DONKY_BRIDGE_DATA_SIZE;

}  // namespace

Message Receive(const donky_words& words) {
  Message message{.size = words.word[0]};
  message.bytes.reset(static_cast<uint8_t*>(malloc(message.size)));
  if (message.bytes == nullptr) ExitOutOfMemory();
  for (size_t offset = 0; offset < message.size; offset += kPart) {
    if (offset != 0) {
      donky_words pull{{offset}};
      donky_call_host(protocol::kPull, &pull);
    }
    memcpy(message.bytes.get() + offset, donky_bridge_data(),
           std::min(kPart, message.size - offset));
  }
  return message;
}

donky_words Send(const Message& message) {
  for (size_t offset = 0; offset < message.size; offset += kPart) {
    if (offset != 0) {
      donky_words push{};
      donky_call_host(protocol::kPush, &push);
    }
    memcpy(donky_bridge_data(), message.bytes.get() + offset,
           std::min(kPart, message.size - offset));
  }
  return {{message.size}};
}

void ExitOutOfMemory() { _exit(DONKY_EXIT_OUT_OF_MEMORY); }

}  // namespace donky

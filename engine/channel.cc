#include "engine/channel.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace donky {
namespace {

constexpr size_t kPart = DONKY_BRIDGE_DATA_SIZE;

}  // namespace

Message NewMessage(size_t size) {
  Message message{.size = size};
  message.bytes.reset(static_cast<uint8_t*>(malloc(size)));
  if (message.bytes == nullptr) ExitOutOfMemory();
  return message;
}

Message Receive(const donky_words& words) {
  Message message = NewMessage(words.word[0]);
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

Message CallHost(protocol::HostCall call, const Message& message,
                 uint64_t first, uint64_t second, uint64_t third) {
  donky_words words = Send(message);
  words.word[1] = first;
  words.word[2] = second;
  words.word[3] = third;
  donky_call_host(call, &words);
  return Receive(words);
}

void ExitOutOfMemory() { _exit(DONKY_EXIT_OUT_OF_MEMORY); }

}  // namespace donky

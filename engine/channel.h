// The engine's end of the channel (protocol/frame.h): messages of any size.
#ifndef DONKY_ENGINE_CHANNEL_H_
#define DONKY_ENGINE_CHANNEL_H_

#include <cstdlib>
#include <memory>
#include <span>

#include "donky/guest.h"
#include "protocol/frame.h"

namespace donky {

using Bytes = std::span<const uint8_t>;

struct Message {
  struct Free {
    void operator()(uint8_t* bytes) const;
  };

  std::unique_ptr<uint8_t, Free> bytes;
  size_t size = 0;
};

// Messages up to this size are the cheapest.
constexpr size_t kSpareSize = 1024;

Message NewMessage(size_t size);
// It keeps the message's bytes, and may move them.
void Reserve(Message* message, size_t capacity);

inline Bytes BytesOf(const Message& message) {
  return {message.bytes.get(), message.size};
}

struct Request {
  protocol::Frame frame;
  // In `storage`, or else good until the channel is next used.
  Bytes message;
  Message storage;
};

struct Reply {
  protocol::Frame frame;
  Message message;
};

protocol::Shared& Shared();

// Takes the request that came with a dcall's `words`.
Request Receive(donky_words words);

// Returns from the dcall with a reply, and comes back with the next request.
// `storage` is freed once `message` has been sent.
Request Yield(protocol::Frame frame, Bytes message, Message storage = {});

// The first request in the ring, which stays there until PopPosted(). Null if
// none has come whole.
Request* PeekPosted();
Request PopPosted();
bool HasPosted();

// Puts a reply in the ring. Returns false if it does not fit.
bool Post(protocol::Frame frame, Bytes message);

// Rings the doorbell for the replies so far, if the host has gone to sleep.
// Returning from the dcall does as much.
void Announce();

// Ends the domain with DONKY_MEMORY_LIMIT.
[[noreturn]] void ExitOutOfMemory();

}  // namespace donky

#endif  // DONKY_ENGINE_CHANNEL_H_

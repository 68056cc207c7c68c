#include "engine/channel.h"

#include <unistd.h>

#include <bit>
#include <utility>

namespace donky {
namespace {

using protocol::Frame;

// The request that is coming through the ring, and how much of it has.
Request posted;
size_t received = 0;
bool complete = false;
uint8_t piece[protocol::kRingPieceSize];
bool unannounced = false;

Frame Exchange(const Frame& frame) {
  auto words = std::bit_cast<donky_words>(frame);
  uint32_t entry = 0;
  unannounced = false;
  donky_yield(&entry, &words);
  return std::bit_cast<Frame>(words);
}

void Append(const Frame& frame) {
  if (frame.kind != protocol::kPiece) {
    // The host gives up on the message of a call that has ended.
    posted = {frame, {piece, frame.size}};
    received = frame.size;
    if (frame.size == frame.total) return;
    // If it does not fit, this is the call that hears of it.
    Shared().turn = frame.call;
    posted.storage = NewMessage(frame.total);
    Shared().turn = 0;
    posted.message = BytesOf(posted.storage);
    received = 0;
  }
  memcpy(posted.storage.bytes.get() + received, piece, frame.size);
  received += frame.size;
}

}  // namespace

Message NewMessage(size_t size) {
  Message message{.size = size};
  message.bytes.reset(static_cast<uint8_t*>(malloc(size)));
  if (message.bytes == nullptr) ExitOutOfMemory();
  return message;
}

protocol::Shared& Shared() {
  return *static_cast<protocol::Shared*>(donky_bridge_shared());
}

Request Receive(donky_words words) {
  auto frame = std::bit_cast<Frame>(words);
  // The host may break a message off with another request.
  while (frame.size != frame.total) {
    Request request{.frame = frame, .storage = NewMessage(frame.total)};
    request.message = BytesOf(request.storage);
    size_t offset = 0;
    do {
      memcpy(request.storage.bytes.get() + offset, donky_bridge_data(),
             frame.size);
      offset += frame.size;
      if (offset == request.storage.size) return request;
      frame = Exchange({.kind = protocol::kMore});
    } while (frame.kind == protocol::kPiece);
  }
  return {frame, {donky_bridge_data(), frame.size}};
}

Request Yield(Frame frame, Bytes message, Message storage) {
  frame.total = static_cast<uint32_t>(message.size());
  for (;;) {
    frame.size = static_cast<uint32_t>(
        std::min<size_t>(message.size(), protocol::kDirectPieceSize));
    std::copy_n(message.data(), frame.size, donky_bridge_data());
    message = message.subspan(frame.size);
    if (message.empty()) storage = {};
    const Frame next = Exchange(frame);
    if (next.kind != protocol::kPiece)
      return Receive(std::bit_cast<donky_words>(next));
  }
}

Request* PeekPosted() {
  protocol::Ring& ring = Shared().requests;
  uint32_t position = ring.read();
  for (Frame frame;
       !complete && ring.Read(&position, ring.written(), &frame, piece);) {
    Append(frame);
    complete = received == posted.frame.total;
  }
  return complete ? &posted : nullptr;
}

Request PopPosted() {
  complete = false;
  return std::move(posted);
}

bool HasPosted() {
  return complete || Shared().requests.read() != Shared().requests.written();
}

bool Post(Frame frame, Bytes message) {
  if (message.size() > protocol::kRingPieceSize) return false;
  frame.size = frame.total = static_cast<uint32_t>(message.size());
  uint32_t position = Shared().replies.written();
  if (!Shared().replies.Write(&position, frame, message.data())) return false;
  return unannounced = true;
}

void Announce() {
  if (std::exchange(unannounced, false) && Shared().listening != 0 &&
      Shared().listening.exchange(0) != 0) {
    donky_notify();
  }
}

void ExitOutOfMemory() { _exit(DONKY_EXIT_OUT_OF_MEMORY); }

}  // namespace donky

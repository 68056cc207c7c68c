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

// A frame from a dcall, and where its piece is.
struct Arrival {
  Frame frame;
  const uint8_t* piece;
};

uint8_t short_piece[sizeof protocol::ShortFrame::bytes];

// One short message at a time is made here, with no malloc().
uint8_t spare[kSpareSize];
bool spare_taken = false;

Arrival ArrivalOf(const donky_words& words) {
  Arrival arrival;
  arrival.piece = Unpack(words, &arrival.frame, short_piece)
                      ? short_piece
                      : donky_bridge_data();
  return arrival;
}

Arrival Exchange(donky_words* words) {
  uint32_t entry = 0;
  unannounced = false;
  donky_yield(&entry, words);
  return ArrivalOf(*words);
}

Request Complete(Arrival next) {
  // The host may break a message off with another request.
  while (next.frame.size != next.frame.total) {
    Request request{.frame = next.frame,
                    .storage = NewMessage(next.frame.total)};
    request.message = BytesOf(request.storage);
    size_t offset = 0;
    do {
      memcpy(request.storage.bytes.get() + offset, next.piece, next.frame.size);
      offset += next.frame.size;
      if (offset == request.storage.size) return request;
      auto words = std::bit_cast<donky_words>(Frame{.kind = protocol::kMore});
      next = Exchange(&words);
    } while (next.frame.kind == protocol::kPiece);
  }
  return {next.frame, {next.piece, next.frame.size}};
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

void Message::Free::operator()(uint8_t* bytes) const {
  if (bytes == spare) {
    spare_taken = false;
  } else {
    free(bytes);
  }
}

void Reserve(Message* message, size_t capacity) {
  uint8_t* old = message->bytes.get();
  if (capacity <= kSpareSize &&
      (old == spare || (old == nullptr && !spare_taken))) {
    if (!std::exchange(spare_taken, true)) message->bytes.reset(spare);
    return;
  }
  const bool moves = old == spare;
  auto* grown = static_cast<uint8_t*>(
      moves ? malloc(capacity) : realloc(message->bytes.release(), capacity));
  if (grown == nullptr) ExitOutOfMemory();
  if (moves) memcpy(grown, spare, message->size);
  message->bytes.reset(grown);
}

Message NewMessage(size_t size) {
  Message message;
  Reserve(&message, size);
  message.size = size;
  return message;
}

protocol::Shared& Shared() {
  return *static_cast<protocol::Shared*>(donky_bridge_shared());
}

Request Receive(donky_words words) { return Complete(ArrivalOf(words)); }

Request Yield(Frame frame, Bytes message, Message storage) {
  frame.total = static_cast<uint32_t>(message.size());
  for (;;) {
    frame.size = static_cast<uint32_t>(
        std::min<size_t>(message.size(), protocol::kDirectPieceSize));
    donky_words words;
    if (!Pack(frame, message.data(), &words)) {
      std::copy_n(message.data(), frame.size, donky_bridge_data());
    }
    message = message.subspan(frame.size);
    if (message.empty()) storage = {};
    const Arrival next = Exchange(&words);
    if (next.frame.kind != protocol::kPiece) return Complete(next);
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

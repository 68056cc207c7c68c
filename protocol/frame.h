// Frames, and the memory through which most of them pass. schema.ts has their
// kinds.
//
// The host and the engine are coroutines. Each dcall carries one request and
// its return one reply, with the header in the six words and the message in the
// bridge. But a dcall for each frame would make the engine wait for the host's
// event loop, so asynchronous calls and their results go through two rings,
// while both sides run.
#ifndef DONKY_PROTOCOL_FRAME_H_
#define DONKY_PROTOCOL_FRAME_H_

#include <algorithm>
#include <atomic>
#include <bit>
#include <csignal>
#include <cstdint>
#include <cstring>

#include "donky/abi.h"
#include "donky/api.h"
#include "protocol/schema.h"

namespace donky::protocol {

struct Frame {
  uint16_t kind;
  uint16_t flags;
  // In a dcall: how many turns the host knows to be waiting for an answer. The
  // engine abandons any further ones.
  uint32_t depth;
  // Of the piece that follows, and of the whole message.
  uint32_t size;
  uint32_t total;
  uint64_t call;
  uint64_t argument;
  uint64_t promise;
  double delay_ms;
};

// Under `spaces`, each cache line that a dcall touches must move to another
// core and back. So a short message goes in the words, behind a smaller header.
struct ShortFrame {
  // Added to its kind, which is the first byte of a Frame too.
  static constexpr uint8_t kMark = 0x80;

  uint8_t kind;
  uint8_t flags;
  uint8_t depth;
  uint8_t size;
  uint32_t argument;
  uint64_t call;
  uint32_t promise;
  float delay_ms;
  uint8_t bytes[24];
};

// Returns false if the piece is not in `words`, and must go in the bridge.
inline bool Pack(const Frame& frame, const uint8_t* piece, donky_words* words) {
  if (frame.total > sizeof ShortFrame::bytes || frame.depth > UINT8_MAX ||
      (frame.argument | frame.promise) > UINT32_MAX) {
    *words = std::bit_cast<donky_words>(frame);
    return false;
  }
  ShortFrame packed{static_cast<uint8_t>(frame.kind | ShortFrame::kMark),
                    static_cast<uint8_t>(frame.flags),
                    static_cast<uint8_t>(frame.depth),
                    static_cast<uint8_t>(frame.size),
                    static_cast<uint32_t>(frame.argument),
                    frame.call,
                    static_cast<uint32_t>(frame.promise),
                    static_cast<float>(frame.delay_ms)};
  std::copy_n(piece, frame.size, packed.bytes);
  *words = std::bit_cast<donky_words>(packed);
  return true;
}

// Returns false if the piece is in the bridge, and `piece` is as it was.
inline bool Unpack(const donky_words& words, Frame* frame, uint8_t* piece) {
  const auto packed = std::bit_cast<ShortFrame>(words);
  if (packed.kind < ShortFrame::kMark) {
    *frame = std::bit_cast<Frame>(words);
    return false;
  }
  const uint32_t size = std::min<uint32_t>(packed.size, sizeof packed.bytes);
  *frame = {static_cast<uint16_t>(packed.kind - ShortFrame::kMark),
            packed.flags,
            packed.depth,
            size,
            size,
            packed.call,
            packed.argument,
            packed.promise,
            packed.delay_ms};
  memcpy(piece, packed.bytes, sizeof packed.bytes);
  return true;
}

// One side writes and the other reads. The positions count bytes, and wrap.
// Each side passes in its own position, and believes nothing of the other's.
class Ring {
 public:
  static constexpr uint32_t kSize = 64 * 1024;

  uint32_t written() const { return written_; }
  uint32_t read() const { return read_; }

  // Returns false if there is no room.
  bool Write(uint32_t* position, const Frame& frame, const uint8_t* piece) {
    const uint64_t used = *position - read_;
    if (used + sizeof frame + frame.size > kSize) return false;
    CopyIn(position, &frame, sizeof frame);
    CopyIn(position, piece, frame.size);
    written_ = *position;
    return true;
  }

  // `piece` has room for kRingPieceSize. Returns false unless there is a whole
  // frame between `position` and `end`.
  bool Read(uint32_t* position, uint32_t end, Frame* frame, uint8_t* piece) {
    const uint32_t available = end - *position;
    if (available > kSize || available < sizeof *frame) return false;
    CopyOut(position, frame, sizeof *frame);
    if (frame->size >
        std::min<size_t>(kRingPieceSize, available - sizeof *frame)) {
      return false;
    }
    CopyOut(position, piece, frame->size);
    read_.store(*position, std::memory_order_release);
    return true;
  }

  // For an empty ring that the engine is not using. A ring that starts again
  // keeps to its first page.
  void Rewind(uint32_t* position) {
    *position = 0;
    written_.store(0, std::memory_order_relaxed);
    read_.store(0, std::memory_order_relaxed);
  }

 private:
  void CopyIn(uint32_t* position, const void* from, uint32_t size) {
    const auto* bytes = static_cast<const uint8_t*>(from);
    const uint32_t first = std::min(size, kSize - *position % kSize);
    std::copy_n(bytes, first, bytes_ + *position % kSize);
    std::copy_n(bytes + first, size - first, bytes_);
    *position += size;
  }

  void CopyOut(uint32_t* position, void* to, uint32_t size) const {
    auto* bytes = static_cast<uint8_t*>(to);
    const uint32_t first = std::min(size, kSize - *position % kSize);
    std::copy_n(bytes_ + *position % kSize, first, bytes);
    std::copy_n(bytes_, size - first, bytes + first);
    // The compiler must not read the ring again in place of the copy.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    *position += size;
  }

  alignas(64) std::atomic<uint32_t> written_;
  std::atomic<uint32_t> read_;
  uint8_t bytes_[kSize];
};

// The domain's shared bytes.
struct Shared {
  // The call whose turn is running, or 0. The engine sets it and then reads
  // `yield`, and the host does the reverse, so that no stop hits a later turn.
  std::atomic<uint64_t> turn;
  // The engine adds one before it sets `turn`, and for each turn of a
  // synchronous call. Nested turns do not count.
  std::atomic<uint32_t> turn_count;
  std::atomic<Yield> yield;
  // The host has read all the replies, and wants the doorbell for the next.
  std::atomic<uint8_t> listening;
  Ring requests;
  Ring replies;
};

static_assert(sizeof(Frame) == sizeof(donky_words));
static_assert(sizeof(Shared) <= DONKY_BRIDGE_SHARED_SIZE);
static_assert(kDirectPieceSize == DONKY_BRIDGE_DATA_SIZE);

// The monitor sends SIGALRM to stop a turn. The addon sends this one to get a
// call to the host, in which it can see whether its thread is being terminated.
constexpr int kPollSignal = SIGUSR1;

}  // namespace donky::protocol

#endif  // DONKY_PROTOCOL_FRAME_H_

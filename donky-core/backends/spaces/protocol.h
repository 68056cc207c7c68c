// What the host, the template and a space say to each other. It uses no
// library.
//
//   host --socket--> template --fork--> space
//     \____________ Control, in the bridge ___/
#ifndef DONKY_BACKENDS_SPACES_PROTOCOL_H_
#define DONKY_BACKENDS_SPACES_PROTOCOL_H_

#include <linux/futex.h>
#include <x86intrin.h>

#include <atomic>
#include <cstddef>
#include <type_traits>

#include "donky-core/monitor/layout.h"

namespace donky::spaces {

// The template first sends the address of the gate, and then answers each
// request. A negative answer is -errno. A space that dies stays a zombie until
// kDestroy, so its process ID cannot come to mean another process.
struct Request {
  enum Kind : uint64_t {
    kCreate,   // With the image's and the bridge's files. Answers the ID.
    kIsAlive,  // Answers 1 or 0.
    kDestroy,
  };

  Kind kind;
  int64_t pid;
  Range arena;
  Range bridge;
  uintptr_t entry;
  uintptr_t stack_top;
  uint64_t memory_limit;
  uint64_t spin_cycles;
  size_t image_count;
  FileMapping image[kMaxSegments];
};
// A space can read its request, so there is no padding to hold the host's
// bytes.
static_assert(std::has_unique_object_representations_v<Request>);

// A system call that the monitor has approved, for the space to make.
struct Order {
  int64_t number;
  uint64_t arguments[3];
};

// Whose turn it is. The side that waits may add kAsleep.
constexpr uint32_t kHostsTurn = 0;
constexpr uint32_t kDomainsTurn = 1;
constexpr uint32_t kAsleep = 2;

struct Control {
  std::atomic<uint32_t> turn;
  // From the space, when it cannot go on. The host believes none of it.
  std::atomic<int32_t> signal;
  std::atomic<uint32_t> access;
  std::atomic<uint64_t> address;
  // From the host.
  uint32_t order_count;
  Order orders[32];
};
static_assert(sizeof(Control) <= sizeof(donky_bridge::backend));

// Returns whether the other side is asleep, and must be woken.
inline bool PassTurn(Control* control, uint32_t to) {
  return (control->turn.exchange(to) & kAsleep) != 0;
}

inline bool IsTurn(const Control& control, uint32_t whose) {
  return (control.turn.load(std::memory_order_acquire) & kDomainsTurn) == whose;
}

inline bool SpinForTurn(const Control& control, uint32_t whose,
                        uint64_t cycles) {
  const uint64_t start = __rdtsc();
  while (!IsTurn(control, whose)) {
    if (__rdtsc() - start >= cycles) return false;
    _mm_pause();
  }
  return true;
}

// Returns the value to pass to FUTEX_WAIT, which returns at once if the turn
// has come meanwhile.
inline uint32_t AnnounceSleep(Control* control, uint32_t whose) {
  uint32_t theirs = whose ^ kDomainsTurn;
  const uint32_t asleep = theirs | kAsleep;
  control->turn.compare_exchange_strong(theirs, asleep);
  return asleep;
}

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_PROTOCOL_H_

// What the host, the template and a space say to each other. It uses no
// library.
//
//   host --socket--> template --fork--> space
//    | \____ socket, and the order page ___ agent thread
//     \_____ Control, in each bridge ______ a thread for each context
#ifndef DONKY_BACKENDS_SPACES_PROTOCOL_H_
#define DONKY_BACKENDS_SPACES_PROTOCOL_H_

#include <linux/futex.h>
#include <x86intrin.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <type_traits>

#include "donky-core/monitor/processor.h"

namespace donky::spaces {

// BUILD.gn links the helper program here.
constexpr Range kHelperArea{0x80'0000'0000, 0x81'0000'0000};
static_assert(kHelperArea.end <= kArenaArea.begin);
// Under the same page table as the program.
constexpr uintptr_t kOrderPage = kHelperArea.begin + kMiB;
// Few batches of orders reach past the first page.
constexpr size_t kOrdersSize = 4 * kPageSize;
// Both are read-only, and only in a space that has been reset. See reverter.h.
constexpr uintptr_t kHelperDataCopy = kOrderPage + kOrdersSize;
constexpr Range kCheckpointView{kHelperArea.begin + kGiB, kHelperArea.end};

// The template first sends the addresses of the gate, the notify gate, the
// futex gate and the code gate, and of the start and the end of its writable
// pages. A negative answer is -errno. A space that dies stays a zombie until
// kDestroy, so its process ID cannot come to mean another process.
struct TemplateCommand {
  enum Kind : uint64_t {
    // With the agent's socket, the order page, and perhaps the two doorbells.
    // Answers the ID, on the agent's socket.
    kCreate,
    // Has no answer. The template reaps the space when it has gone.
    kDestroy,
    // Answers when every destroyed space has gone.
    kReap,
  };

  Kind kind;
  int64_t pid;
  uintptr_t entry;
  uint64_t memory_limit;
  uint64_t spin_cycles;
  uint64_t file_count;
};
// A space can read its command, so there is no padding to hold the host's
// bytes.
static_assert(std::has_unique_object_representations_v<TemplateCommand>);

// A system call that the monitor has approved, for the agent to make. agent.S
// knows this layout.
struct Order {
  int64_t number;
  uint64_t arguments[6];
};
static_assert(sizeof(Order) == 56);
// No system call: the agent copies to an address, from another or from zeros
// for 0, so many bytes.
constexpr int64_t kCopyOrder = -1;

// What the first descriptor that comes with a batch of orders is, to the agent,
// which closes it. Any others follow it, and further orders close those.
constexpr uint64_t kOrdersFile = 1;

// The doorbells, in a space. The kernel gives the agent the lowest free number
// for a descriptor, so nothing else ever has these.
constexpr int kNotifyFile = 8;
constexpr int kAttentionFile = 9;

// A context keeps the bottom of its signal stack for itself. Its thread is
// cloned with this offset as its stack, and its bridge as the sixth argument.
constexpr size_t kOwnStackSize = 24 * kKiB;
constexpr size_t kFirstStackOffset = DONKY_SIGNAL_STACK_SIZE;

constexpr int kInterruptSignal = SIGURG;

// The first protection key that Linux gives a process.
constexpr int kCodeKey = 1;

// Whose turn it is. The side that waits may add kAsleep. The host adds
// kDetached if it does not wait, and wants a doorbell rung.
constexpr uint32_t kHostsTurn = 0;
constexpr uint32_t kDomainsTurn = 1;
constexpr uint32_t kAsleep = 2;
constexpr uint32_t kDetached = 4;

enum class Report : uint32_t { kYield, kInterrupted, kFault, kCrash };

// From the host, to a context that is spinning for its turn.
enum class Advice : uint8_t {
  kSpin,
  // The agent has work to do first, and may have been woken on this core.
  kYield,
  // The host has turned to another space.
  kSleep,
};

struct Control {
  std::atomic<uint32_t> turn;
  // Where each side was when it last passed the turn. It is only a hint.
  std::atomic<uint32_t> core[2];
  // From the space. The host believes none of it.
  std::atomic<int32_t> thread;
  std::atomic<Report> report;
  std::atomic<int32_t> signal;
  std::atomic<uint32_t> access;
  std::atomic<uint64_t> address;
  // From the host: whether it still wants the interrupt that it has signalled.
  std::atomic<bool> interrupt;
  std::atomic<Advice> advice;
  // From the host: whether its thread ran this context last time too.
  bool repeated;
  // From the host: the thread is to exit.
  bool exit;
  // From the host, to be done in this order before the domain goes on. A thread
  // pointer of 0 leaves it as it is.
  uintptr_t thread_pointer;
  uint32_t pops;
  uint32_t pushes;
};
static_assert(sizeof(Control) <= sizeof(donky_bridge::backend));

// Linux keeps the core's number as the limit of this segment, for the vDSO.
// Where it cannot be read, the result is `otherwise`.
inline uint32_t Core(uint32_t otherwise) {
  asm volatile("lsl %1, %0" : "+r"(otherwise) : "r"(0x7b) : "cc");
  return otherwise;
}

// Returns what the other side had added. If that is kAsleep, it must be woken.
inline uint32_t PassTurn(Control* control, uint32_t to, uint32_t core,
                         uint32_t add = 0) {
  control->core[to ^ kDomainsTurn].store(core, std::memory_order_relaxed);
  return control->turn.exchange(to | add) & ~kDomainsTurn;
}

inline bool IsTurn(const Control& control, uint32_t whose) {
  return (control.turn.load(std::memory_order_acquire) & kDomainsTurn) == whose;
}

// Spins for `cycles`, or until `go_on` returns false. On the other side's core,
// spinning would only keep that from running.
template <typename GoOn>
bool SpinForTurn(const Control& control, uint32_t whose, uint64_t cycles,
                 GoOn go_on) {
  if (control.core[kHostsTurn] == control.core[kDomainsTurn]) cycles = 0;
  const uint64_t start = __rdtsc();
  while (!IsTurn(control, whose)) {
    if (__rdtsc() - start >= cycles || !go_on()) return false;
    _mm_pause();
  }
  const auto* bridge = reinterpret_cast<const donky_bridge*>(
      reinterpret_cast<const char*>(&control) -
      offsetof(donky_bridge, backend));
  // This side will read both and then write them. Asking to own them at once
  // saves three waits for the other core.
  asm volatile("prefetchw %0; prefetchw %1"
               :
               : "m"(bridge->message.kind), "m"(bridge->data[0]));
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

// Inside the guest runtime.
//
// libc makes system calls before it has relocated the image or set up TLS. So
// the way from a system call to the monitor uses no relocated data and no
// function of libc, and no TLS until there is a second thread.
#ifndef DONKY_GUEST_RUNTIME_H_
#define DONKY_GUEST_RUNTIME_H_

#include <cstdint>
#include <ctime>

#include "donky-core/common/words.h"
#include "donky-core/guest/processor.h"
#include "donky/guest.h"

namespace donky::guest {

constexpr long kNanosPerSecond = 1'000'000'000;

struct Clock {
  struct Sample {
    uint64_t cycles;
    uint64_t nanos;
  };
  // An earlier reading, to measure the rate against.
  Sample anchor;
  Sample latest;
  uint64_t realtime_offset;
  // Nanoseconds per cycle, in fixed point.
  uint64_t rate;
  // How far past `latest` the rate is trusted.
  uint64_t valid_cycles;
  // The cycles over which the rate was measured.
  uint64_t span;
  // Whether a call has begun since `latest`, so the bridge may have a reading.
  bool new_call;
};

// A context's own state. It is in its bridge, so a checkpoint leaves it out.
struct ContextState {
  uint64_t token;
  uint16_t serial;
  donky_id caller;
  long thread_id;
  // Cleared when the thread ends, from `exit_stack`.
  int* exit_futex;
  uintptr_t exit_stack;
  // How many signal handlers have run.
  uint64_t handled;
  size_t output_size;
  Clock clock;
};
static_assert(sizeof(ContextState) <= sizeof(donky_bridge::guest));

template <typename T>
T* Pointer(long argument) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the caller passed a pointer.
  return reinterpret_cast<T*>(argument);
}

// What a context calls to yield.
inline uint64_t gate;

// The calling thread's.
donky_bridge* Bridge();
inline ContextState& StateOf(donky_bridge* bridge) {
  return *reinterpret_cast<ContextState*>(bridge->guest);
}
inline ContextState& Self() { return StateOf(Bridge()); }
// From now on Bridge() comes from TLS, where this thread's is `bridge`.
void BindThread(donky_bridge* bridge);

// Sends a message. The next one is in the bridge when it returns.
[[gnu::always_inline]] inline void Send(donky_bridge* bridge, uint16_t kind,
                                        uint32_t entry, donky_id peer,
                                        const donky_words& words) {
  ContextState& context = StateOf(bridge);
  donky_message* message = &bridge->message;
  message->kind = kind;
  message->serial = context.serial;
  message->entry = entry;
  message->peer = peer;
  Copy(&message->words, words);
  context.token = Yield(context.token, gate);
}

long AskMonitor(donky_bridge* bridge, long number, donky_words* words);
long Forward(long number, long a = 0, long b = 0, long c = 0, long d = 0);

// See donky_bridge::futex_gate.
using FutexGate = long(int* word, int operation, int value);
FutexGate* GetFutexGate();

// Appends to the bridge's last words.
void AppendOutput(const char* text, size_t size);
// Where a restored domain goes on.
void MarkServingStack();

// In dcalls.cc. Answers the message that started the context, and serves calls.
[[noreturn]] void ServeForEver(donky_bridge* bridge);

// In clock.cc. Nanoseconds, from CLOCK_REALTIME or else from CLOCK_MONOTONIC.
uint64_t ReadClock(bool realtime);
// Makes the next reading come from the monitor, so that a call never sees a
// time earlier than its caller did.
inline void ExpireClock(Clock* clock, bool new_call = false) {
  clock->valid_cycles = 0;
  clock->new_call = new_call;
}
// Takes the reading in the bridge as the first to measure the rate against,
// unless the domain has one from before it was saved.
void StartClock(donky_bridge* bridge);

// In files.cc.
long ForwardToFilter(long number, const long* arguments);

// In threads.cc. The new thread goes on at `ip`, as the kernel's would.
long Clone(long flags, long stack, int* parent_id, int* child_id, long tls,
           long ip);
[[noreturn]] void StartThread(donky_bridge* bridge);
long ExitThread(long status);
long Futex(int* address, long operation, long value, const timespec* timeout);
long Sleep(long clock, long flags, const timespec* time, timespec* left);

// In signals.cc.
long SetAction(long signal, const void* action, void* old);
long SetMask(long how, const uint64_t* set, uint64_t* old);
void RunHandler(int signal, uintptr_t address);

extern "C" {
// In entry-*.S. Both leave the present stack for good.
[[noreturn]] void donky_run_on(donky_bridge* bridge,
                               void (*function)(donky_bridge*),
                               uintptr_t stack);
[[noreturn]] void donky_resume_clone(uintptr_t ip, uintptr_t stack);
}

}  // namespace donky::guest

#endif  // DONKY_GUEST_RUNTIME_H_

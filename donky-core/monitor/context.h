// One of a domain's threads of control, and the monitor's half of what it says.
//
// It is active only while the domain's own code runs, and during requests
// that neither wait nor call out. So a thread never holds one domain's key
// while it waits for another's.
#ifndef DONKY_MONITOR_CONTEXT_H_
#define DONKY_MONITOR_CONTEXT_H_

#include "donky-core/monitor/callbacks.h"
#include "donky-core/monitor/memory.h"
#include "donky-core/monitor/syscall-filter.h"

namespace donky {

class Domain;

constexpr int kMaxSignal = 64;
constexpr uint64_t SignalBit(uint64_t signal) {
  return uint64_t{1} << (signal - 1);
}

inline bool IsCancelled(const donky_cancellation* cancellation) {
  return cancellation != nullptr &&
         __atomic_load_n(&cancellation->cancelled, __ATOMIC_SEQ_CST) != 0;
}

using Cancellations = std::vector<const donky_cancellation*>;

// What bounds a domain's calls in progress, and so the calls that it makes.
struct CallBudget {
  // 0 is no limit.
  uint64_t time_ns = 0;
  Cancellations cancellations;
};

// What the contexts of a domain share, and use without its mutex.
struct SharedState {
  std::atomic<uint64_t> caught_signals = 0;
  std::atomic<uint64_t> pending_signals = 0;
  // See DONKY_SYSCALL_WAIT.
  std::atomic<uint64_t> last_wake = 0;
  std::atomic<uint64_t> finished_threads = 0;
  std::atomic<uint64_t> syscalls = 0;
  std::atomic<uint64_t> denied_syscalls = 0;
  Callbacks callbacks;
};

// All but Wake(), WakeIfWaiting() and Signal() is for the thread that holds the
// context. One that outlives its domain's memory only refuses calls.
class Context : Immovable {
 public:
  Context(Domain* owner, SharedState* shared, Memory* memory,
          Descriptors* descriptors)
      : domain(owner),
        shared_(shared),
        memory_(memory),
        descriptors_(descriptors) {}

  // Any of `inherited` cancels it too.
  bool Call(donky_id caller, uint32_t entry, donky_words* words,
            const donky_call_options& options, donky_error* error,
            const Cancellations& inherited = {});
  // Sends `message`, serves the domain until it answers, and replaces `message`
  // with the answer. `error` is not null.
  bool Transact(donky_message* message, const donky_call_options& options,
                donky_error* error, const Cancellations& inherited = {});

  // The three steps of a detached call. See donky_call_start().
  bool Start(uint32_t entry, const donky_words& words, const void* data,
             size_t size, donky_error* error);
  donky_call_state Poll();
  bool Join(donky_words* words, const donky_call_options& options,
            donky_error* error);
  bool detached() const { return detached_; }

  // Makes an idle context as it was when new, or returns false.
  bool Restart();

  // For the domain's own threads. RunThread() returns whether it goes on to
  // serve calls.
  void Prepare(const donky_words& words, uint64_t blocked);
  bool RunThread();

  // In context-services.cc. See Runner::SetAnswerer().
  static Answer AnswerInPlace(void* context, uint64_t number, uint64_t a,
                              uint64_t b);

  // In context-signals.cc. Fails with the reason why `stop` ends the domain.
  [[gnu::cold]] bool Explain(const Stop& stop, donky_error* error) const;

  // Ends a sleep, so that it looks at what has changed, and with `interrupt`
  // does the same if it is running.
  void Wake(bool interrupt);
  // Returns whether it was waiting for the futex at `address`.
  bool WakeIfWaiting(uintptr_t address);
  void Signal(uint64_t signals, bool interrupt);

  Domain* const domain;
  Bridge bridge;
  Runner* runner = nullptr;
  uint64_t blocked_signals = 0;
  uintptr_t thread_pointer = 0;
  void SetThreadPointer(uintptr_t address) {
    thread_pointer = address;
    runner->SetThreadPointer(address);
  }

  // The domain keeps these.
  size_t holds = 0;
  // Another that the same thread holds.
  Context* next_held = nullptr;
  // Where its ContextLayout begins.
  uintptr_t address = 0;
  bool serving = false;
  // Whether Runner::End() has succeeded.
  bool ended = false;
  uint64_t thread_id = 1;
  Reservation host_thread;

 private:
  // A call in progress. Its times leave out the thread's waits for a key.
  struct OpenCall {
    bool Cancelled() const;
    [[gnu::cold]] bool FailLate(donky_error* error) const;

    OpenCall* outer;
    const donky_call_options& options;
    const Cancellations& inherited;
    Nanos deadline = kNever;
    // Once the deadline has passed and the grace has begun.
    bool overdue = false;
    Nanos next_alarm = 0;
    Nanos cpu_limit = 0;
  };

  // Gives `message` the next serial, and puts it in the bridge.
  void Post(donky_message* message) {
    message->serial = ++serial_;
    bridge.Send(*message);
  }
  // Runs `call`, whose `message` has been posted, to its end.
  [[gnu::always_inline]] bool Complete(OpenCall* call, donky_message* message,
                                       donky_error* error);

  // Those that take `error` return false when the domain must end. The
  // attributes make one function of a call that meets no trouble.
  // ServeUntilReturn() serves the domain until it answers the message that was
  // posted last.
  [[gnu::always_inline]] bool ServeUntilReturn(donky_message* message,
                                               donky_error* error);
  [[gnu::always_inline]] bool RunUntilYield(donky_error* error);
  bool CheckDepth(donky_error* error) const;

  bool Activate(donky_error* error);
  void Deactivate();

  // `next` is when to check again.
  [[gnu::always_inline]] bool CheckDeadlines(Nanos* next, donky_error* error);
  [[gnu::cold]] bool ExtendGrace(OpenCall* call, Nanos now, Nanos* next);
  const OpenCall* OverdueCall() const;
  CallBudget Left() const;
  // How often Wake() has been called; and a sleep until that changes.
  uint64_t Wakes() const;
  bool Sleep(uint64_t wakes, Nanos until, donky_error* error);

  // In context-services.cc. They replace the words with the reply.
  [[gnu::noinline]] bool Serve(donky_message* message, donky_error* error);
  bool ServeCall(donky_message* message, donky_error* error);
  bool ServeSyscall(uint32_t number, const donky_words& in, donky_words* out,
                    donky_error* error);
  int64_t ServeAtOnce(uint32_t number, const donky_words& in, donky_words* out);
  bool Wait(const donky_words& in, int64_t* result, donky_error* error);

  bool Exit(uint32_t number, uint64_t status, donky_error* error);

  // In context-signals.cc.
  uint64_t DeliverableSignals() const;
  // Returns the earlier mask.
  uint64_t MaskSignals(uint64_t unblock, uint64_t block);
  [[gnu::cold]] bool DeliverPendingSignal(donky_error* error);
  bool RunHandler(int signal, uint64_t address, donky_error* error);
  int64_t ServeSignalCall(uint32_t number, const donky_words& in,
                          donky_words* out);
  [[gnu::cold]] bool HandleFault(const Stop& stop, donky_error* error);

  SharedState* const shared_;
  Memory* const memory_;
  Descriptors* const descriptors_;

  OpenCall* call_ = nullptr;
  // The time when the innermost call began, until CheckDeadlines() has used it
  // in place of reading the clock again. Otherwise 0.
  Nanos began_ = 0;
  // A detached call's entry, and its return once Poll() has seen that.
  uint32_t detached_entry_ = 0;
  std::optional<donky_message> answer_;
  int depth_ = 0;
  uint16_t serial_ = 0;
  // A wide load of `serial_` must not wait for a store to this.
  alignas(4) bool active_ = false;
  // Whether the domain is ready for a call: it is idle, or has made one itself.
  bool callable_ = true;
  bool detached_ = false;
  bool exited_ = false;
  donky_words thread_words_{};
  std::atomic<uint64_t> pending_signals_ = 0;

  // The address of the futex that it waits for, or 0.
  std::atomic<uintptr_t> futex_ = 0;

  mutable Mutex sleep_mutex_;
  std::condition_variable woken_;
  uint64_t wakes_ GUARDED_BY(sleep_mutex_) = 0;
};

}  // namespace donky

#endif  // DONKY_MONITOR_CONTEXT_H_

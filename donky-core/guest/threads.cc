// As much of clone, exit, futex and sleeping as libc's threads use.
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>

#include "donky-core/guest/runtime.h"

namespace donky::guest {
namespace {

constexpr uint64_t kNever = INT64_MAX;

enum ThreadWord : uint8_t { kId, kIp, kStack, kTls, kExitFutex };

std::atomic<long> last_thread_id = 1;
std::atomic<uint64_t> exits;
std::atomic<uint64_t> wakes;
// The threads that wait for a futex in the monitor, or are about to.
std::atomic<int> waiters;

uint64_t Word(long value) { return static_cast<uint64_t>(value); }
uint64_t Word(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

bool IsValid(const timespec& time) {
  return time.tv_sec >= 0 && time.tv_nsec >= 0 &&
         time.tv_nsec < kNanosPerSecond;
}

// On the monitor's clock.
uint64_t Until(const timespec* time, bool absolute, bool realtime) {
  if (time == nullptr || time->tv_sec > INT64_MAX / 2 / kNanosPerSecond) {
    return kNever;
  }
  const uint64_t nanos = Word(time->tv_sec * kNanosPerSecond + time->tv_nsec);
  if (absolute && !realtime) return nanos;
  ExpireClock(&Self().clock);
  const uint64_t now = ReadClock(false);
  if (!absolute) return now + nanos;
  const uint64_t offset = realtime ? Self().clock.realtime_offset : 0;
  return nanos > offset ? nanos - offset : 0;
}

long Wait(const int* address, uint64_t wakes_so_far, uint64_t until) {
  donky_words words{{Word(address), wakes_so_far, until}};
  const long result = AskMonitor(DONKY_SYSCALL_WAIT, &words);
  if (result != 0) ExpireClock(&Self().clock);
  return result;
}

// A thread may be waiting in the kernel, if there is a futex gate, or in the
// monitor.
long Wake(donky_bridge* bridge, int* address, uint32_t count) {
  const auto most = static_cast<int>(count < INT32_MAX ? count : INT32_MAX);
  FutexGate* const kernel = GetFutexGate();
  const long woken = kernel != nullptr ? kernel(address, FUTEX_WAKE, most) : 0;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (woken < 0 || woken >= most || waiters == 0) return woken;
  donky_words words{{Word(address), ++wakes, Word(most - woken)}};
  return woken + AskMonitor(bridge, DONKY_SYSCALL_WAKE, &words);
}

long WaitWhile(int* address, int value, uint64_t until) {
  // The monitor's interrupt ends a wait in the kernel, and the rest of the wait
  // is then in the monitor.
  FutexGate* const kernel = GetFutexGate();
  if (kernel != nullptr && until == kNever) {
    const long result = kernel(address, FUTEX_WAIT, value);
    if (result != -EINTR) return result;
  }
  waiters++;
  const uint64_t wakes_so_far = wakes;
  const long result = __atomic_load_n(address, __ATOMIC_SEQ_CST) == value
                          ? Wait(address, wakes_so_far, until)
                          : -EAGAIN;
  waiters--;
  return result;
}

// Once the futex is clear, libc may give the thread's stack and TLS to another.
[[noreturn]] void Finish(donky_bridge* bridge) {
  donky_words words{{0, UINT64_MAX}};
  AskMonitor(bridge, DONKY_SYSCALL_MASK, &words);
  exits++;
  if (int* futex = StateOf(bridge).exit_futex) {
    __atomic_store_n(futex, 0, __ATOMIC_SEQ_CST);
    Wake(bridge, futex, UINT32_MAX);
  }
  words = {};
  AskMonitor(bridge, SYS_exit, &words);
  __builtin_trap();
}

}  // namespace

long Clone(long flags, long stack, int* parent_id, int* child_id, long tls,
           long ip) {
  constexpr long kThread = CLONE_VM | CLONE_THREAD | CLONE_SETTLS;
  if ((flags & kThread) != kThread || ip == 0) return Forward(SYS_clone);
  BindThread(Bridge());
  const long id = ++last_thread_id;
  if ((flags & CLONE_PARENT_SETTID) != 0) *parent_id = static_cast<int>(id);
  for (;;) {
    const uint64_t exits_so_far = exits;
    donky_words words{
        {Word(id), Word(ip), Word(stack), Word(tls),
         (flags & CLONE_CHILD_CLEARTID) != 0 ? Word(child_id) : 0}};
    const long result = AskMonitor(DONKY_SYSCALL_NEW_THREAD, &words);
    if (result == 0) return id;
    // A thread that has been joined may not have given up its context yet.
    if (result != -EAGAIN || words.word[1] >= exits_so_far) return result;
    const timespec moment{0, 100'000};
    Sleep(CLOCK_MONOTONIC, 0, &moment, nullptr);
  }
}

void StartThread(donky_bridge* bridge) {
  donky_words thread;
  Copy(&thread, bridge->message.words);
  ContextState& context = StateOf(bridge);
  context.thread_id = static_cast<long>(thread.word[kId]);
  context.exit_futex = Pointer<int>(static_cast<long>(thread.word[kExitFutex]));
  context.exit_stack = Word(__builtin_frame_address(0));
  context.output_size = 0;
  donky_words words{{thread.word[kTls]}};
  AskMonitor(bridge, DONKY_SYSCALL_SET_THREAD_POINTER, &words);
  BindThread(bridge);
  donky_resume_clone(thread.word[kIp], thread.word[kStack]);
}

long ExitThread(long status) {
  if (Self().exit_stack == 0) return Forward(SYS_exit_group, status);
  donky_run_on(Bridge(), Finish, Self().exit_stack);
}

long Futex(int* address, long operation, long value, const timespec* timeout) {
  const long command = operation & FUTEX_CMD_MASK;
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) {
    if (last_thread_id == 1) return 0;
    return Wake(Bridge(), address, static_cast<uint32_t>(value));
  }
  if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) return -ENOSYS;
  if (timeout != nullptr && !IsValid(*timeout)) return -EINVAL;
  const uint64_t until = Until(timeout, command == FUTEX_WAIT_BITSET,
                               (operation & FUTEX_CLOCK_REALTIME) != 0);
  return WaitWhile(address, static_cast<int>(value), until);
}

// A null `time` is for ever.
long Sleep(long clock, long flags, const timespec* time, timespec* left) {
  if (time != nullptr && !IsValid(*time)) return -EINVAL;
  const bool absolute = (flags & TIMER_ABSTIME) != 0;
  const uint64_t handled = Self().handled;
  const uint64_t until = Until(time, absolute, clock == CLOCK_REALTIME);
  // A signal that is ignored does not end it.
  while (__atomic_load_n(&Self().handled, __ATOMIC_RELAXED) == handled) {
    if (Wait(nullptr, UINT64_MAX, until) == -ETIMEDOUT) return 0;
  }
  if (left != nullptr && !absolute) {
    const uint64_t now = ReadClock(false);
    const auto nanos = static_cast<long>(until > now ? until - now : 0);
    *left = {nanos / kNanosPerSecond, nanos % kNanosPerSecond};
  }
  return -EINTR;
}

}  // namespace donky::guest

// Signals, in Linux's frames, and the one timer.
#include "donky-core/backends/riscv/kernel.h"
#include "hw/supervisor/supervisor.h"

extern "C" {
// In start.S. `registers` is a Frame's.
void SaveFloats(uint64_t* registers);
void LoadFloats(const uint64_t* registers);
extern const char signal_return[];
}

namespace {

constexpr uint64_t kIgnored = 1;
constexpr uint64_t kTimerIsAbsolute = 1;
constexpr uint64_t kSoftwareInterrupt = Bit(1);
constexpr uint64_t kAutoDisarm = Bit(31);

struct Action {
  uint64_t handler, flags, mask;
};

struct Stack {
  uint64_t begin, flags, size;
};

struct Frame {
  struct {
    int signal, error, code;
    uint64_t address;
    uint64_t unused[13];
  } info;
  struct {
    uint64_t flags, link;
    Stack stack;
    uint64_t mask[17];
    uint64_t registers[32 + 66];
  } context;
};
static_assert(sizeof(Frame) == 128 + 960);

Action actions[65];
Stack stack;
int timer_signal;

uint64_t Trampoline() {
  static File file;
  static uint64_t address;
  if (address == 0) {
    file = {kPageSize, AddressOf(signal_return), 0, 1};
    address = static_cast<uint64_t>(Map(0, kPageSize, 5, 0, &file, 0));
  }
  return address;
}

}  // namespace

// The handler is the monitor, whoever was running, so it has the monitor bit.
// As in Linux, a stack pointer inside the signal stack is trusted to mean that
// a handler is running, unless SS_AUTODISARM is set.
void Deliver(int signal, uint64_t address) {
  const uint64_t handler = actions[signal].handler;
  if (handler == kIgnored) return;
  const uint64_t dkru = READ_CSR(dkru);
  const bool in_domain = (dkru & kMonitorBit) == 0;
  if (handler == 0 || (in_domain && stack.size == 0)) {
    Panic("signal ", static_cast<uint64_t>(signal), " ended the process at ",
          user[kPc], ", for ", address, ", called from ", user[kRa]);
  }
  static Frame frame;
  frame.info.signal = signal;
  frame.info.code = 1;
  frame.info.address = address;
  frame.context.stack = stack;
  __builtin_memcpy(frame.context.registers, user, sizeof user);
  SaveFloats(frame.context.registers);
  frame.context.registers[DONKY_FRAME_DKRU] = dkru;

  const bool nested = !in_domain && (stack.flags & kAutoDisarm) == 0 &&
                      user[kSp] - stack.begin < stack.size;
  const uint64_t top =
      nested || stack.size == 0 ? user[kSp] : stack.begin + stack.size;
  const uint64_t at = (top - sizeof frame) & ~uint64_t{15};
  if (!Copy(at, &frame, sizeof frame, true)) Panic("a signal has no stack");
  user[kPc] = handler;
  user[kRa] = Trampoline();
  user[kA0] = static_cast<uint64_t>(signal);
  user[kSp] = user[kA1] = at;
  user[kA2] = at + sizeof frame.info;
  WRITE_CSR(dkru, dkru | kMonitorBit);
  asm volatile("csrc sie, %0" ::"r"(kSoftwareInterrupt));
}

void ReturnFromSignal() {
  static uint64_t registers[DONKY_FRAME_DKRU + 1];
  if (CopyIn(&registers, user[kSp] + offsetof(Frame, context.registers)) != 0) {
    Panic("a signal's frame has gone");
  }
  __builtin_memcpy(user, registers, sizeof user);
  LoadFloats(registers);
  WRITE_CSR(dkru, registers[DONKY_FRAME_DKRU]);
  asm volatile("csrs sie, %0" ::"r"(kSoftwareInterrupt));
}

long SetAction(uint64_t signal, uint64_t action, uint64_t old) {
  if (signal - 1 >= 64) return -EINVAL;
  if (old != 0 && CopyOut(old, actions[signal]) != 0) return -EFAULT;
  return action != 0 ? CopyIn(&actions[signal], action) : 0;
}

long SetSignalStack(uint64_t address, uint64_t old) {
  if (old != 0 && CopyOut(old, stack) != 0) return -EFAULT;
  return CopyIn(&stack, address);
}

long CreateTimer(uint64_t event, uint64_t id) {
  if (timer_signal != 0) return -EAGAIN;
  if (CopyIn(&timer_signal, event + 8) != 0) return -EFAULT;
  return CopyOut(id, 0);
}

long SetTimer(uint64_t flags, uint64_t setting) {
  Time first{};
  if (CopyIn(&first, setting + sizeof(Time)) != 0) return -EFAULT;
  const uint64_t now = Time::Now().Cycles();
  const uint64_t past = (flags & kTimerIsAbsolute) != 0 ? now : 0;
  const uint64_t wait = first.Cycles() - Least(first.Cycles(), past);
  At<volatile uint64_t>(TIMER_COMPARE) =
      first.Cycles() == 0 ? UINT64_MAX
                          : At<volatile uint64_t>(TIMER_TIME) + wait;
  return 0;
}

long DeleteTimer() {
  if (timer_signal == 0) return -EINVAL;
  timer_signal = 0;
  At<volatile uint64_t>(TIMER_COMPARE) = UINT64_MAX;
  return 0;
}

void OnTimer() {
  asm volatile("csrc sip, %0" ::"r"(kSoftwareInterrupt));
  if (timer_signal != 0) Deliver(timer_signal, 0);
}

long Sleep(bool absolute, uint64_t time) {
  Time given{};
  if (CopyIn(&given, time) != 0) return -EFAULT;
  const uint64_t until = given.Cycles() + (absolute ? 0 : Time::Now().Cycles());
  while (__builtin_readcyclecounter() < until) {
  }
  return 0;
}

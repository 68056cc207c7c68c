// This code has no more rights than the domain, which can overwrite its data.
// The kernel is the boundary. gate.S has the diagram of its stacks.
#include "donky-core/backends/spaces/context.h"

#include <asm/prctl.h>

#include "donky-core/backends/freestanding.h"
#include "donky-core/backends/spaces/spin-policy.h"

namespace donky::spaces {
namespace {

constexpr size_t kRedZone = 128;
constexpr size_t kGateStackSize = 2 * kKiB;
constexpr size_t kHandlerStackSize = kOwnStackSize - kGateStackSize;

// What a context would do if it were resumed.
struct Task {
  enum Kind : uint8_t { kNothing, kStart, kReturn, kLiveFrame, kSavedFrame };

  Kind kind = kNothing;
  // The stack pointer, or the signal frame.
  uintptr_t place = 0;
  // The domain's stack is unused below this.
  uintptr_t floor = 0;
};

// Values of the key register. Every key but 0 and the code key is denied.
constexpr uint32_t kCodeOpen = 0x5555'5554 & ~(3U << 2 * kCodeKey);
constexpr uint32_t kCodeClosed = kCodeOpen | 2U << 2 * kCodeKey;

// The registers that last across a call. The defaults are a new program's.
struct Modes {
  uint32_t sse = 0x1f80;
  uint16_t x87 = 0x37f;
  uint32_t keys = kCodeClosed;
};

// On the domain's stack, between a task and the code that runs over it.
struct alignas(16) SetAside {
  Task task;
  const SetAside* outer;
  // A signal frame has its own copy of these.
  Modes modes;
};

struct alignas(16) ThreadState {
  donky_bridge* bridge;
  Control* control;
  const SetAside* set_aside;
  SpinPolicy spin_policy;
};

uintptr_t entry;
uint64_t spin_cycles;
bool has_code_key;

template <typename T>
T* At(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): stacks are laid out by hand.
  return reinterpret_cast<T*>(address);
}

uintptr_t AddressOf(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

ThreadState* StateOn(uintptr_t signal_stack) {
  return At<ThreadState>(signal_stack + kOwnStackSize) - 1;
}

// The host notices that the process has gone.
void Must(long result) {
  if (result < 0) Exit(1);
}

void UnblockSignals() {
  const uint64_t none = 0;
  Must(Syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, nullptr, sizeof none));
}

// Moves a frame to the domain's stack, where the next signal will spare it.
Task SaveFrame(const Task& live) {
  // The kernel's ucontext ends with a mask of one word.
  constexpr size_t kFrameSize = offsetof(ucontext_t, uc_sigmask) + 8;
  const auto* vectors = At<ucontext_t>(live.place)->uc_mcontext.fpregs;
  const auto* extent = reinterpret_cast<const _fpx_sw_bytes*>(vectors + 1) - 1;
  const size_t size = extent->magic1 == FP_XSTATE_MAGIC1 ? extent->extended_size
                                                         : sizeof *vectors;
  const uintptr_t saved_vectors = __builtin_align_down(live.floor - size, 64);
  const uintptr_t frame = saved_vectors - kFrameSize;
  __builtin_memcpy(At<void>(saved_vectors), vectors, size);
  __builtin_memcpy(At<void>(frame), At<void>(live.place), kFrameSize);
  At<ucontext_t>(frame)->uc_mcontext.fpregs = At<_libc_fpstate>(saved_vectors);
  return {Task::kSavedFrame, frame, frame};
}

void SetKeys(uint32_t keys) {
  asm volatile("wrpkru" : : "a"(keys), "c"(0), "d"(0) : "memory");
}

// The code gate.
void OpenCode(bool open) { SetKeys(open ? kCodeOpen : kCodeClosed); }

Modes GetModes() {
  Modes modes;
  asm volatile("stmxcsr %0; fnstcw %1" : "=m"(modes.sse), "=m"(modes.x87));
  if (has_code_key) asm volatile("rdpkru" : "=a"(modes.keys) : "c"(0) : "rdx");
  return modes;
}

void SetModes(const Modes& modes) {
  asm volatile("ldmxcsr %0; fldcw %1" : : "m"(modes.sse), "m"(modes.x87));
  if (has_code_key) SetKeys(modes.keys);
}

Task PushFrame(ThreadState* context, Task task) {
  uintptr_t stack = AddressOf(context->bridge);
  if (task.kind != Task::kNothing) {
    if (task.kind == Task::kLiveFrame) task = SaveFrame(task);
    SetAside* saved = At<SetAside>(__builtin_align_down(task.floor, 16)) - 1;
    *saved = {task, context->set_aside, GetModes()};
    context->set_aside = saved;
    stack = AddressOf(saved);
  }
  SetModes({});
  return {Task::kStart, stack, stack};
}

Task PopFrame(ThreadState* context) {
  const SetAside* saved = context->set_aside;
  if (saved == nullptr) return {};
  context->set_aside = saved->outer;
  SetModes(saved->modes);
  return saved->task;
}

// The filter allows only this address, so the write cannot fault or wait for a
// page while it holds a pipe that other domains share.
void RingDoorbell(int file) { Syscall(SYS_write, file, kOrderPage, 1); }

// Returns whether a thread of the host's was waiting for the turn.
bool PassTurnToHost(Control* control, Report report,
                    int doorbell = kAttentionFile) {
  const uint32_t core = Core(kDomainsTurn);
  control->report.store(report, std::memory_order_relaxed);
  const uint32_t host = PassTurn(control, kHostsTurn, core);
  if (host == kAsleep) Syscall(SYS_futex, &control->turn, FUTEX_WAKE, 1);
  if (host == kDetached) RingDoorbell(doorbell);
  return host != kDetached;
}

// Returns whether the turn came.
bool Spin(const Control& control) {
  return SpinForTurn(control, kDomainsTurn, spin_cycles, [&control] {
    const Advice advice = control.advice.load(std::memory_order_relaxed);
    if (advice == Advice::kYield) Syscall(SYS_sched_yield);
    return advice != Advice::kSleep;
  });
}

// Returns what the host wants done, in place of `task`.
Task AwaitTurn(ThreadState* context, Task task) {
  Control* control = context->control;
  while (!IsTurn(*control, kDomainsTurn)) {
    Syscall(SYS_futex, &control->turn, FUTEX_WAIT,
            AnnounceSleep(control, kDomainsTurn), nullptr);
  }
  if (control->exit) Syscall(SYS_exit, 0);
  if (control->thread_pointer != 0) {
    Must(Syscall(SYS_arch_prctl, ARCH_SET_FS, control->thread_pointer));
  }
  for (uint32_t i = 0; i < control->pops; ++i) task = PopFrame(context);
  for (uint32_t i = 0; i < control->pushes; ++i)
    task = PushFrame(context, task);
  return task;
}

extern "C" {
[[noreturn]] void donky_enter(ThreadState* token, donky_bridge* bridge,
                              uintptr_t stack, uintptr_t code);
[[noreturn]] void donky_return_to_frame(uintptr_t frame);
}

[[noreturn]] void Run(ThreadState* context, const Task& task) {
  if (task.kind == Task::kNothing) Exit(1);
  if (task.kind == Task::kStart) {
    donky_enter(context, context->bridge, task.place, entry);
  }
  if (task.kind == Task::kReturn) {
    donky_enter(context, context->bridge, task.place + sizeof(uintptr_t),
                *At<uintptr_t>(task.place));
  }
  donky_return_to_frame(task.place);
}

void HandleSignal(int signal, siginfo_t* info, void* raw_frame) {
  auto* frame = static_cast<ucontext_t*>(raw_frame);
  const greg_t* registers = frame->uc_mcontext.gregs;
  const bool in_helper =
      kHelperArea.Has(static_cast<uintptr_t>(registers[REG_RIP]));
  ThreadState* context = StateOn(AddressOf(frame->uc_stack.ss_sp));
  Control* control = context->control;
  if (signal == kInterruptSignal) {
    // The host signals again if the context does not stop.
    if (in_helper || !control->interrupt) return;
    if (PassTurnToHost(control, Report::kInterrupted)) Spin(*control);
  } else if (info->si_code <= 0) {
    Exit(1);
  } else if (signal == SIGSYS) {
    RedirectSyscall(*info, entry, frame);
    return;
  } else {
    control->signal = signal;
    control->access = AccessOf(*frame);
    control->address = AddressOf(info->si_addr);
    PassTurnToHost(control, in_helper ? Report::kCrash : Report::kFault);
    if (in_helper) Exit(1);
  }
  const auto stack = static_cast<uintptr_t>(registers[REG_RSP]);
  const Task next = AwaitTurn(
      context, {Task::kLiveFrame, AddressOf(frame), stack - kRedZone});
  if (next.kind != Task::kLiveFrame) UnblockSignals();
  Run(context, next);
}

}  // namespace

// From the gate. Returns the stack pointer to return with.
extern "C" uintptr_t donky_yielded(void* token, uintptr_t stack) {
  auto* context = static_cast<ThreadState*>(token);
  Control* control = context->control;
  SpinPolicy& policy = context->spin_policy;
  const donky_message& message = context->bridge->message;
  const bool returns = message.kind == DONKY_MESSAGE_RETURN;
  const bool starts_thread = message.kind == DONKY_MESSAGE_SYSCALL &&
                             message.entry == DONKY_SYSCALL_NEW_THREAD;
  if (returns) {
    PassTurnToHost(control, Report::kYield, kNotifyFile);
    if (policy.ShouldSpin()) policy.Spun(Spin(*control));
  } else if (PassTurnToHost(control, Report::kYield)) {
    Spin(*control);
  }
  const Task next =
      AwaitTurn(context, {Task::kReturn, stack, stack - kRedZone});
  if (returns) policy.Called(control->repeated);
  // Waking may have preempted the new thread, which would then wait for a tick.
  if (starts_thread) Syscall(SYS_sched_yield);
  if (next.kind != Task::kReturn) Run(context, next);
  return next.place;
}

// From agent.S, on a new thread.
extern "C" [[noreturn]] void donky_context_main(donky_bridge* bridge) {
  const uintptr_t bottom = AddressOf(bridge) - DONKY_SIGNAL_STACK_SIZE;
  ThreadState* context = StateOn(bottom);
  *context = {bridge, reinterpret_cast<Control*>(bridge->backend)};
  const stack_t stack{.ss_sp = At<void>(bottom), .ss_size = kHandlerStackSize};
  Must(Syscall(SYS_sigaltstack, &stack, nullptr));
  UnblockSignals();
  Spin(*context->control);
  Run(context, AwaitTurn(context, {}));
}

void Notify() { RingDoorbell(kNotifyFile); }

long Futex(int* word, int operation, int value) {
  return Syscall(SYS_futex, word, operation, value, nullptr);
}

long PrepareSignals() {
  const auto bit = [](int signal) { return uint64_t{1} << (signal - 1); };
  // Saving a frame can fault, so faults nest. Interrupts do not.
  const KernelAction action{HandleSignal,
                            SA_SIGINFO | SA_ONSTACK | SA_NODEFER | kHasRestorer,
                            donky_raw_sigreturn, bit(kInterruptSignal)};
  const auto prepare = [&](int signal) {
    const uint64_t set = bit(signal);
    const long result =
        Syscall(SYS_rt_sigprocmask, SIG_BLOCK, &set, nullptr, sizeof set);
    if (result < 0) return result;
    return Syscall(SYS_rt_sigaction, signal, &action, nullptr, sizeof set);
  };
  long result = prepare(kInterruptSignal);
  for (const int signal : kFaultSignals) {
    if (result >= 0) result = prepare(signal);
  }
  return result;
}

uintptr_t PrepareCodeKey() {
  has_code_key = Syscall(SYS_pkey_alloc, 0, 0) == kCodeKey;
  return has_code_key ? reinterpret_cast<uintptr_t>(OpenCode) : 0;
}

void ConfigureContexts(const TemplateCommand& command) {
  entry = command.entry;
  spin_cycles = command.spin_cycles;
}

}  // namespace donky::spaces

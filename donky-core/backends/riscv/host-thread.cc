#include "donky-core/backends/riscv/host-thread.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>

#include "donky-core/backends/riscv/kernel.h"

// HostThread has both public and private fields, which Clang lays out in order.
#pragma clang diagnostic ignored "-Winvalid-offsetof"

namespace donky::riscv {
namespace {

constexpr int kInterruptSignal = 61;
// SS_AUTODISARM, which glibc leaves out.
constexpr auto kAutoDisarm = static_cast<int>(1U << 31);
constexpr int kSignals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, kInterruptSignal};

// The pointer is apart from its owner, which takes longer to reach.
thread_local HostThread* current;
thread_local std::unique_ptr<HostThread> owner;
struct sigaction earlier_actions[NSIG];

// The host's own fault goes where it would have. With no handler it happens
// again, and ends the process.
void PassOn(int signal, siginfo_t* info, void* frame) {
  const struct sigaction& earlier = earlier_actions[signal];
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
    sigaction(signal, &earlier, nullptr);
  } else if ((earlier.sa_flags & SA_SIGINFO) != 0) {
    earlier.sa_sigaction(signal, info, frame);
  } else {
    earlier.sa_handler(signal);
  }
}

}  // namespace

HostThread* HostThread::Current(donky_error* error) {
  return current != nullptr ? current : Create(error);
}

HostThread* HostThread::Create(donky_error* error) {
  if (prctl(DONKY_PR_DELEGATE, 0, 0, 0, 0) != 0) {
    Fail(error, DONKY_UNSUPPORTED,
         "the CPU or the kernel lacks the Donky extension");
    return nullptr;
  }
  auto thread = std::make_unique<HostThread>();
  if (!thread->Attach()) {
    FailErrno(error, errno, "prepare this thread for domains");
    return nullptr;
  }
  owner = std::move(thread);
  return current = owner.get();
}

bool HostThread::Attach() {
  static const bool handled = std::ranges::all_of(kSignals, [](int signal) {
    struct sigaction action{};
    action.sa_sigaction = Handle;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    sigfillset(&action.sa_mask);
    return sigaction(signal, &action, &earlier_actions[signal]) == 0;
  });
  donky_gate_install();
  sigevent event{.sigev_signo = kInterruptSignal,
                 .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = id_ = gettid();
  // In the gate, the stack pointer is the domain's to choose. Without this
  // flag, one inside the signal stack would decide where the kernel puts a
  // frame.
  const stack_t stack{signal_stack_, kAutoDisarm, sizeof signal_stack_};
  return handled && sigaltstack(&stack, nullptr) == 0 &&
         syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer_) == 0;
}

HostThread::~HostThread() {
  current = nullptr;
  syscall(SYS_timer_delete, timer_);
  const stack_t none{.ss_flags = SS_DISABLE};
  sigaltstack(&none, nullptr);
}

void HostThread::Interrupt(pid_t id) { tgkill(getpid(), id, kInterruptSignal); }

void HostThread::Begin(GateContext* context, Nanos deadline) {
  context_.store(context, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (deadline >= alarm_.load(std::memory_order_relaxed)) return;
  alarm_ = deadline;
  SetTimer(std::max<Nanos>(deadline, 1), TIMER_ABSTIME);
}

// It cannot fail, so it never sets errno.
void HostThread::SetTimer(Nanos time, int flags) {
  const itimerspec setting{.it_value = {time / kSecond, time % kSecond}};
  syscall(SYS_timer_settime, timer_, flags, &setting, nullptr);
}

// The thread pointer may be a domain's, so the thread is found from its stack.
void HostThread::Handle(int signal, siginfo_t* info, void* frame) {
  auto* context = static_cast<ucontext_t*>(frame);
  auto* words = reinterpret_cast<uint64_t*>(&context->uc_mcontext);
  const bool in_domain = (words[DONKY_FRAME_DKRU] & kMonitorBit) == 0;
  if (!in_domain && signal != kInterruptSignal) {
    return PassOn(signal, info, frame);
  }
  // An interrupt can come after the thread has given up its stack.
  if (!in_domain && context->uc_stack.ss_size != sizeof signal_stack_) return;
  auto* thread = reinterpret_cast<HostThread*>(
      static_cast<char*>(context->uc_stack.ss_sp) -
      offsetof(HostThread, signal_stack_));
  GateContext* running = thread->context_;
  if (signal == kInterruptSignal) thread->alarm_ = kNever;
  if (!in_domain) {
    if (running == nullptr) return;
    // A domain could arrange to be in the gate at every retry. It then traps,
    // and if it does not, the retry finds it.
    donky_gate_interrupt();
    thread->SetTimer(kMillisecond, 0);
    return;
  }
  thread->signal = signal == kInterruptSignal ? 0 : signal;
  thread->address = reinterpret_cast<uintptr_t>(info->si_addr);
  memcpy(&running->registers, words, sizeof(Registers));
  words[Registers::kPc] = reinterpret_cast<uintptr_t>(donky_gate_abort);
  words[DONKY_FRAME_DKRU] |= kMonitorBit;
}

}  // namespace donky::riscv

#include "donky-core/backends/riscv/host-thread.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <csignal>
#include <memory>

#include "donky-core/backends/riscv/gate.h"
#include "donky-core/backends/riscv/kernel.h"

namespace donky::riscv {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

// In ustatus. Without it, a domain could run any code in the process, and so
// learn the constants in it.
constexpr uint64_t kCheckFetches = 4;

constexpr uint64_t kTimeoutBit = uint64_t{1} << (kTimeoutSignal - 1);

// Unlike libc's, it leaves out no signal.
void MaskSignals(int how, uint64_t signals) {
  syscall(SYS_rt_sigprocmask, how, &signals, nullptr, sizeof signals);
}

void Detach(void* attached) {
  const std::unique_ptr<HostThread> thread(static_cast<HostThread*>(attached));
  HostThread::attached = nullptr;
  Unwatch(&thread->deadline);
  prctl(kDelegate, 0, 0, 0, 0);
}

// Returns the key whose destructor detaches a thread. Unlike the destructor of
// a thread-local, it does not run in exit(), which a handler may call.
const pthread_key_t* SetUpProcess(donky_error* error) {
  static constinit Mutex mutex;
  static pthread_key_t key;
  static bool done = false;
  const Lock lock(mutex);
  if (done) return &key;
  if (!StartWatchdog(error)) return nullptr;
  if (const int failure = pthread_key_create(&key, Detach)) {
    FailErrno(error, failure, "prepare this process for domains");
    return nullptr;
  }
  // With any handler at all, the signal comes to the gate.
  struct sigaction action{};
  sigaction(kTimeoutSignal, nullptr, &action);
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    signal(kTimeoutSignal, [](int /*signal*/) {});
  }
  done = true;
  return &key;
}

// A domain could arrange to be in the gate at each of the watchdog's tries. It
// then traps, and if it does not, the next try finds it.
void Interrupt(ucontext_t* frame) {
  FrameRegisters* registers = RegistersIn(frame);
  // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the frame goes on.
  registers->utvec = reinterpret_cast<uintptr_t>(donky_gate_interrupted);
  if ((registers->dkru & kMonitorBit) != 0) return;
  registers->dkru |= kMonitorBit;
  registers->uepc =
      std::exchange(frame->uc_mcontext.__gregs[REG_PC], registers->utvec);
}

// A profiler would walk the domain's stack, which it must not trust. The
// handler is shown the host's call of the gate instead, and what it changes
// there is lost.
void DeliverAtGate(Handler handler, int signal, siginfo_t* info,
                   const sigset_t& blocked, const GateFrame& gate) {
  ucontext_t shown{};
  shown.uc_sigmask.__val[0] = blocked.__val[0];
  auto* registers = shown.uc_mcontext.__gregs;
  registers[REG_PC] = registers[REG_RA] = gate.ra;
  registers[REG_SP] = reinterpret_cast<uintptr_t>(&gate + 1);
  registers[REG_TP] = gate.tp;
  registers[REG_S0] = gate.s0;

  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  if ((action.sa_flags & SA_NODEFER) == 0) {
    action.sa_mask.__val[0] |= uint64_t{1} << (signal - 1);
  }
  // The frame of a signal during the handler must not go where this one is.
  const uintptr_t stack = std::exchange(*gate.signal_stack, 0);
  MaskSignals(SIG_SETMASK, blocked.__val[0] | action.sa_mask.__val[0]);
  handler(signal, info, &shown);
  MaskSignals(SIG_SETMASK, UINT64_MAX);
  *gate.signal_stack = stack;
}

}  // namespace

// For donky_gate_signal, which has restored gp and tp.
extern "C" [[gnu::used]] void donky_handle_signal(int signal, siginfo_t* info,
                                                  ucontext_t* frame,
                                                  Handler handler,
                                                  const GateFrame* gate) {
  if (signal == kTimeoutSignal && info->si_code == SI_TKILL) {
    Interrupt(frame);
  } else {
    DeliverAtGate(handler, signal, info, frame->uc_sigmask, *gate);
  }
}

HostThread* HostThread::Attach(donky_error* error) {
  auto thread = std::make_unique<HostThread>();
  if (prctl(kDelegate, &thread->signal_stack, donky_gate_signal, 0, 0) != 0) {
    Fail(error, DONKY_UNSUPPORTED,
         errno == EBUSY ? "another copy of Donky runs domains on this thread"
                        : "the CPU or the kernel lacks the Donky extension");
    return nullptr;
  }
  const bool checks =
      (donky_gate_install(kCheckFetches) & kCheckFetches) == kCheckFetches ||
      Fail(error, DONKY_UNSUPPORTED,
           "the CPU cannot check fetches against keys");
  const pthread_key_t* key = checks ? SetUpProcess(error) : nullptr;
  if (key == nullptr) {
    prctl(kDelegate, 0, 0, 0, 0);
    return nullptr;
  }
  thread->clock = ThreadClock::OfThisThread();
  Watch(&thread->deadline);
  MaskSignals(SIG_UNBLOCK, kTimeoutBit);
  pthread_setspecific(*key, thread.get());
  return attached = thread.release();
}

}  // namespace donky::riscv

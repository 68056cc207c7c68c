// A host thread that enters domains: its gate, its signal stack and its timer.
#ifndef DONKY_BACKENDS_RISCV_HOST_THREAD_H_
#define DONKY_BACKENDS_RISCV_HOST_THREAD_H_

#include <atomic>
#include <csignal>

#include "donky-core/backends/riscv/gate.h"
#include "donky-core/monitor/base.h"

namespace donky::riscv {

class HostThread : Immovable {
 public:
  // Null if the kernel or the processor lacks the extension.
  static HostThread* Current(donky_error* error);
  // From any thread: a domain that thread `id` is running stops soon.
  static void Interrupt(pid_t id);

  HostThread() = default;
  ~HostThread();

  // Between these two, no interrupt is lost.
  void Begin(GateContext* context, Nanos deadline);
  void End() { context_.store(nullptr, std::memory_order_relaxed); }

  pid_t id() const { return id_; }

  // After GATE_SIGNALLED. The signal is 0 for an interrupt.
  int signal = 0;
  uintptr_t address = 0;

 private:
  [[gnu::cold]] static HostThread* Create(donky_error* error);
  static void Handle(int signal, siginfo_t* info, void* frame);
  bool Attach();
  [[gnu::cold]] void SetTimer(Nanos time, int flags);

  pid_t id_ = 0;
  int timer_ = -1;
  // When the timer next fires. Setting it takes a system call, so it may be
  // left to fire early.
  std::atomic<Nanos> alarm_ = kNever;
  std::atomic<GateContext*> context_ = nullptr;
  alignas(16) char signal_stack_[16 * kKiB];
};

}  // namespace donky::riscv

#endif  // DONKY_BACKENDS_RISCV_HOST_THREAD_H_

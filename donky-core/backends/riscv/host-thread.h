// A host thread that enters domains, and the signals that find it in one.
#ifndef DONKY_BACKENDS_RISCV_HOST_THREAD_H_
#define DONKY_BACKENDS_RISCV_HOST_THREAD_H_

#include "donky-core/backends/in-process/cpu-meter.h"
#include "donky-core/backends/in-process/watchdog.h"

namespace donky::riscv {

struct HostThread {
  // Null if the kernel or the processor lacks the extension.
  static HostThread* Current(donky_error* error) {
    return attached != nullptr ? attached : Attach(error);
  }
  [[gnu::cold]] static HostThread* Attach(donky_error* error);

  // Null until the calling thread has used Current().
  static constinit inline thread_local HostThread* attached = nullptr;

  // The kernel reads this. The gate sets it for as long as any register may be
  // a domain's.
  uintptr_t signal_stack = 0;
  Deadline deadline = kNever;
  ThreadClock clock{};
};

}  // namespace donky::riscv

#endif  // DONKY_BACKENDS_RISCV_HOST_THREAD_H_

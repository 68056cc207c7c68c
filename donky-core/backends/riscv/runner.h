// A context of a domain on a processor with the Donky extension.
#ifndef DONKY_BACKENDS_RISCV_RUNNER_H_
#define DONKY_BACKENDS_RISCV_RUNNER_H_

#include "donky-core/backends/riscv/host-thread.h"
#include "donky-core/backends/riscv/keyring.h"
#include "donky-core/monitor/backend.h"

namespace donky::riscv {

class GateRunner final : public Runner {
 public:
  GateRunner(Keyring* keys, uintptr_t entry, const ContextLayout& layout);

  bool Activate(Nanos* waited, donky_error* error) override;
  void Deactivate() override;
  [[gnu::always_inline]] Stop Resume(Nanos deadline) override;
  void Interrupt() override;
  void PushFrame() override;
  void PopFrame() override;
  bool Restart() override;
  void SetThreadPointer(uintptr_t address) override;
  void SetAnswerer(Answerer answer, void* user) override;

  // From any thread.
  void Halt();
  using Admitted = std::array<bool, GATE_NUMBERS>;
  void Admit(const Admitted& admitted);
  uint64_t CallsInPlace() const { return context_.calls; }
  // By the clock, for as long as it has been active.
  Nanos CpuTime() const;

 private:
  Stop Run();
  [[gnu::cold]] Stop GoOn(GateExit exit);
  Stop Fault(uintptr_t address) const;

  Keyring* const keys_;
  const uintptr_t entry_;
  const ContextLayout layout_;
  uint64_t dkru_;
  GateContext context_{};
  std::vector<Registers> set_aside_;
  HostThread* thread_ = nullptr;

  std::atomic<pid_t> running_on_ = 0;
  std::atomic<bool> interrupted_ = false;
  std::atomic<bool> halted_ = false;
  // While it is active, this is less by the time when that began, and by one.
  std::atomic<Nanos> cpu_ = 0;
};

}  // namespace donky::riscv

#endif  // DONKY_BACKENDS_RISCV_RUNNER_H_

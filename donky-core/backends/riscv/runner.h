// A context of a domain on a processor with the Donky extension.
#ifndef DONKY_BACKENDS_RISCV_RUNNER_H_
#define DONKY_BACKENDS_RISCV_RUNNER_H_

#include "donky-core/backends/riscv/gate.h"
#include "donky-core/backends/riscv/host-thread.h"
#include "donky-core/backends/riscv/keyring.h"
#include "donky-core/monitor/backend.h"

namespace donky::riscv {

class GateRunner final : public Runner {
 public:
  GateRunner(Keyring* keys, uintptr_t entry, const ContextLayout& layout);

  bool Activate(Nanos* waited, donky_error* error) override;
  void Deactivate() override { cpu_.Stop(thread_->clock); }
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
  Nanos CpuTime() const { return cpu_.Read(); }

 private:
  [[gnu::cold]] Stop Explain(GateExit exit);

  Keyring* const keys_;
  const uintptr_t entry_;
  const ContextLayout layout_;
  GateContext context_{};
  std::vector<Registers> set_aside_;
  HostThread* thread_ = nullptr;

  // The deadline of the thread that is in Resume(), or null.
  std::atomic<Deadline*> running_on_ = nullptr;
  std::atomic<bool> interrupted_ = false;
  std::atomic<bool> halted_ = false;
  CpuMeter cpu_;
};

}  // namespace donky::riscv

#endif  // DONKY_BACKENDS_RISCV_RUNNER_H_

// A context of a domain in the host's own address space.
#ifndef DONKY_BACKENDS_IN_PROCESS_GATE_RUNNER_H_
#define DONKY_BACKENDS_IN_PROCESS_GATE_RUNNER_H_

#include <vector>

#include "donky-core/backends/in-process/gate.h"

namespace donky {

class GateRunner final : public Runner {
 public:
  // Its domain.
  class Owner {
   public:
    virtual ~Owner() = default;
    // Makes the domain accessible until Leave().
    virtual bool Enter(Nanos* waited, donky_error* error) = 0;
    virtual void Leave() = 0;
    // After a fault. Returns whether it has opened more of the domain's pages
    // at `address`, and counts each time that it has.
    virtual bool Widen(uintptr_t address) = 0;
    std::atomic<uint64_t> widenings = 0;

    // They hold until Leave(), and are equal if the domain has no code key.
    uint32_t pkru = GATE_NO_KEY;
    uint32_t pkru_to_write_code = GATE_NO_KEY;
  };

  GateRunner(Owner* owner, uintptr_t entry, const ContextLayout& layout,
             void* area);

  bool Activate(Nanos* waited, donky_error* error) override;
  void Deactivate() override;
  Stop Resume(Nanos deadline) override;
  void Interrupt() override;
  void PushFrame() override;
  void PopFrame() override;
  bool Restart() override;
  void SetThreadPointer(uintptr_t address) override { context_.fs = address; }
  bool OpenCode(bool open) override;

  // From any thread.
  void Halt();
  Nanos CpuTime() const { return cpu_.Read(); }

 private:
  [[gnu::always_inline]] Stop RunOnce(Nanos deadline);
  [[gnu::noinline]] void ResumeFrame();

  Owner* const owner_;
  // The host's view of the word of the bridge that the gate checks.
  volatile uint64_t* const token_in_bridge_;
  // The upper bits of its tokens.
  uint64_t secret_ = 0;
  uint64_t last_token_ = 0;
  bool code_open_ = false;
  const uintptr_t stack_;
  GateContext context_;
  std::vector<GateContext> set_aside_;
  GateThread* thread_ = nullptr;

  std::atomic<GateThread*> running_on_ = nullptr;
  std::atomic<bool> interrupted_ = false;
  std::atomic<bool> halted_ = false;
  CpuMeter cpu_;
};

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_GATE_RUNNER_H_

#include "donky-core/backends/riscv/runner.h"

#include <sched.h>
#include <sys/uio.h>

namespace donky::riscv {
namespace {

using Why = Stop::Why;
constexpr auto kRelaxed = std::memory_order_relaxed;

// Half of an instruction, or 0. The kernel reads it, as the page may have gone.
uint32_t ReadHalf(uintptr_t address) {
  uint16_t half = 0;
  const iovec to{&half, sizeof half};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): only the kernel follows it.
  const iovec from{reinterpret_cast<void*>(address), sizeof half};
  process_vm_readv(getpid(), &to, 1, &from, 1, 0);
  return half;
}

// Neither the Donky exception nor a signal says what kind of access it was.
donky_access AccessAt(uintptr_t pc) {
  const uint32_t low = ReadHalf(pc);
  const bool compressed = (low & 3) != 3;
  if (compressed) return low >> 13 > 4 ? DONKY_ACCESS_WRITE : DONKY_ACCESS_READ;
  switch (low & 0x7f) {
    case 0x03:  // LOAD
    case 0x07:  // LOAD-FP
      return DONKY_ACCESS_READ;
    case 0x23:  // STORE
    case 0x27:  // STORE-FP
      return DONKY_ACCESS_WRITE;
    case 0x2f:  // AMO, of which only LR does not write.
      return ReadHalf(pc + 2) >> 11 == 2 ? DONKY_ACCESS_READ
                                         : DONKY_ACCESS_WRITE;
    default:
      return DONKY_ACCESS_NONE;
  }
}

}  // namespace

GateRunner::GateRunner(Keyring* keys, uintptr_t entry,
                       const ContextLayout& layout)
    : keys_(keys),
      entry_(entry),
      layout_(layout),
      dkru_(kMonitorBit | static_cast<uint64_t>(keys->own())) {
  context_.trap_entry = entry + DONKY_TRAP_OFFSET;
  Restart();
}

bool GateRunner::Restart() {
  context_.registers = {};
  context_.registers.integers[Registers::kSp] = layout_.signal_stack.end;
  set_aside_.clear();
  return !halted_;
}

bool GateRunner::Activate(Nanos* /*waited*/, donky_error* error) {
  thread_ = HostThread::Current(error);
  if (thread_ == nullptr) return false;
  if (IsRaised(interrupted_)) {
    interrupted_ = false;
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
  cpu_.store(cpu_.load(kRelaxed) - Now() - 1, kRelaxed);
  return true;
}

void GateRunner::Deactivate() { cpu_.store(CpuTime(), kRelaxed); }

Nanos GateRunner::CpuTime() const {
  const Nanos cpu = cpu_.load(kRelaxed);
  return cpu >= 0 ? cpu : cpu + 1 + Now();
}

// Interrupt() either sees `running_on_`, or is seen here.
Stop GateRunner::Resume(Nanos deadline) {
  thread_->Begin(&context_, deadline);
  running_on_.store(thread_->id(), kRelaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const Stop stop = IsRaised(interrupted_) || IsRaised(halted_)
                        ? Stop{Why::kInterrupted}
                        : Run();
  running_on_.store(0, std::memory_order_release);
  thread_->End();
  return stop;
}

Stop GateRunner::Run() {
  const GateExit exit = Enter(&context_, dkru_);
  return exit.why == GATE_YIELDED ? Stop{} : GoOn(exit);
}

Stop GateRunner::GoOn(GateExit exit) {
  while (exit.why == GATE_DONKY_EXCEPTION &&
         keys_->Load(exit.address, &dkru_)) {
    exit = Enter(&context_, dkru_);
  }
  if (exit.why == GATE_YIELDED) return {};
  if (exit.why == GATE_DONKY_EXCEPTION) return Fault(exit.address);
  if (exit.why == GATE_INTERRUPTED || thread_->signal == 0) {
    return {Why::kInterrupted};
  }
  if (thread_->signal == SIGSEGV) return Fault(thread_->address);
  return {Why::kFault, thread_->signal};
}

Stop GateRunner::Fault(uintptr_t address) const {
  const uintptr_t pc = context_.registers.integers[Registers::kPc];
  const donky_access access =
      address == pc ? DONKY_ACCESS_EXECUTE : AccessAt(pc);
  // It has touched one of the extension's registers.
  if (access == DONKY_ACCESS_NONE) return {Why::kFault, SIGILL};
  return {Why::kFault, SIGSEGV, access, address};
}

void GateRunner::Interrupt() {
  interrupted_ = true;
  if (const pid_t thread = running_on_) HostThread::Interrupt(thread);
}

void GateRunner::Halt() {
  halted_ = true;
  for (pid_t thread = 0; (thread = running_on_) != 0 && thread != gettid();
       sched_yield()) {
    HostThread::Interrupt(thread);
  }
}

void GateRunner::PushFrame() {
  set_aside_.push_back(context_.registers);
  uint64_t* integers = context_.registers.integers;
  integers[Registers::kPc] = entry_;
  integers[Registers::kSp] &= ~uint64_t{15};
  integers[Registers::kA1] = layout_.bridge.begin;
  context_.registers.fcsr = 0;
}

void GateRunner::PopFrame() {
  context_.registers = set_aside_.back();
  set_aside_.pop_back();
}

void GateRunner::SetAnswerer(Answerer answer, void* user) {
  context_.answerer = answer;
  context_.user = user;
}

void GateRunner::Admit(const Admitted& admitted) {
  for (size_t i = 0; i < admitted.size(); ++i) {
    context_.admitted[i].store(admitted[i], kRelaxed);
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void GateRunner::SetThreadPointer(uintptr_t address) {
  context_.registers.integers[Registers::kTp] = address;
}

}  // namespace donky::riscv

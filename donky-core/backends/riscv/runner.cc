#include "donky-core/backends/riscv/runner.h"

#include <sys/uio.h>

#include <csignal>

#include "donky-core/backends/riscv/kernel.h"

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

// The Donky exception does not say what kind of access it was.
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
    : keys_(keys), entry_(entry), layout_(layout) {
  context_.trap_entry = entry + DONKY_TRAP_OFFSET;
  context_.code_lock = keys->CodeLock();
  Restart();
}

bool GateRunner::Restart() {
  context_.registers = {};
  context_.registers.integers[Registers::kSp] = layout_.signal_stack.end;
  context_.dkru = kMonitorBit | keys_->FirstSlots();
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
  cpu_.Start(&thread_->clock);
  return true;
}

// Interrupt() either sees `running_on_` and the deadline, or is seen here.
// Setting the deadline is the one fence that both need.
Stop GateRunner::Resume(Nanos deadline) {
  HostThread* thread = thread_;
  running_on_.store(&thread->deadline, kRelaxed);
  SetDeadline(&thread->deadline, deadline);
  const GateExit exit = IsRaised(interrupted_) || IsRaised(halted_)
                            ? GateExit{GATE_INTERRUPTED}
                            : Enter(&context_, &thread->signal_stack);
  thread->deadline.store(kNever, kRelaxed);
  running_on_.store(nullptr, std::memory_order_release);
  return exit.why == GATE_YIELDED ? Stop{} : Explain(exit);
}

Stop GateRunner::Explain(GateExit exit) {
  const auto fault = [&](donky_access access) {
    return Stop{Why::kFault, SIGSEGV, access, exit.address};
  };
  switch (exit.why) {
    case GATE_INTERRUPTED:
      return {Why::kInterrupted};
    case kIllegalInstruction:
      return {Why::kFault, SIGILL};
    case kBreakpoint:
      return {Why::kFault, SIGTRAP};
    case kFetchAccessFault:
    case kFetchPageFault:
      return fault(DONKY_ACCESS_EXECUTE);
    case kLoadPageFault:
    case kStorePageFault:
    case kDonkyException:
      break;
    default:
      return {Why::kFault, SIGBUS};
  }
  if (keys_->Load(exit.address, &context_.dkru)) return {Why::kInterrupted};
  if (exit.why == kLoadPageFault) return fault(DONKY_ACCESS_READ);
  if (exit.why == kStorePageFault) return fault(DONKY_ACCESS_WRITE);
  const donky_access access =
      AccessAt(context_.registers.integers[Registers::kPc]);
  // It has touched one of the extension's registers.
  if (access == DONKY_ACCESS_NONE) return {Why::kFault, SIGILL};
  return fault(access);
}

void GateRunner::Interrupt() {
  interrupted_ = true;
  if (Deadline* thread = running_on_) InterruptNow(thread);
}

void GateRunner::Halt() {
  halted_ = true;
  // It is this thread if one of the host's signal handlers has called exit().
  const HostThread* self = HostThread::attached;
  for (Deadline* thread = nullptr;
       (thread = running_on_) != nullptr &&
       (self == nullptr || thread != &self->deadline);
       usleep(20)) {
    InterruptNow(thread);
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

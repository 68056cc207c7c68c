// The call gate's data, for C++ and for gate.S.
#ifndef DONKY_BACKENDS_RISCV_GATE_H_
#define DONKY_BACKENDS_RISCV_GATE_H_

#define CONTEXT_HOST_SP (65 * 8)
#define CONTEXT_TRAP_ENTRY (66 * 8)
#define CONTEXT_ANSWERER (67 * 8)
#define CONTEXT_USER (68 * 8)
#define CONTEXT_CALLS (69 * 8)
#define CONTEXT_DKRU (70 * 8)
#define CONTEXT_CODE_LOCK (71 * 8)
#define CONTEXT_ADMITTED (72 * 8)

// The gate can make the system calls below this itself.
#define GATE_NUMBERS 260

// Enter() returns one of these, or the cause of a fault. Each fits in ucause.
#define GATE_YIELDED 8
#define GATE_INTERRUPTED 10

#ifndef __ASSEMBLER__

#include <array>
#include <atomic>
#include <cstddef>

#include "donky-core/backends/riscv/ecalls.h"
#include "donky-core/monitor/backend.h"

namespace donky::riscv {

constexpr uint64_t kMonitorBit = uint64_t{1} << 63;

// They hold no value but the domain's own.
struct Registers {
  enum : uint8_t { kPc, kSp = 2, kTp = 4, kA0 = 10, kA1 };

  uint64_t integers[32];
  uint64_t floats[32];
  uint64_t fcsr;
};

struct GateContext {
  Registers registers;
  uintptr_t host_sp;
  uintptr_t trap_entry;
  Runner::Answerer answerer;
  void* user;
  // Other threads read this.
  std::atomic<uint64_t> calls;
  uint64_t dkru;
  // See Keyring::CodeLock().
  uint64_t code_lock;
  // Other threads write these.
  std::array<std::atomic<bool>, GATE_NUMBERS> admitted;
};
static_assert(offsetof(GateContext, host_sp) == CONTEXT_HOST_SP);
static_assert(offsetof(GateContext, trap_entry) == CONTEXT_TRAP_ENTRY);
static_assert(offsetof(GateContext, answerer) == CONTEXT_ANSWERER);
static_assert(offsetof(GateContext, user) == CONTEXT_USER);
static_assert(offsetof(GateContext, calls) == CONTEXT_CALLS);
static_assert(offsetof(GateContext, dkru) == CONTEXT_DKRU);
static_assert(offsetof(GateContext, code_lock) == CONTEXT_CODE_LOCK);
static_assert(offsetof(GateContext, admitted) == CONTEXT_ADMITTED);

// What donky_gate_enter leaves at `host_sp`.
struct alignas(16) GateFrame {
  uint64_t gp, tp, ra, s0, s1, fcsr;
  uintptr_t* signal_stack;
};

struct GateExit {
  uint64_t why;
  // For a fault.
  uintptr_t address;
};

extern "C" {
// Once for each thread. Returns what ustatus then holds.
uint64_t donky_gate_install(uint64_t ustatus);
// Not for C++ to call. As utvec, the second makes the next trap leave the
// domain. The third is the kernel's signal entry.
void donky_gate_enter();
void donky_gate_interrupted();
void donky_gate_signal();
}

[[gnu::always_inline]] inline GateExit Enter(GateContext* context,
                                             uintptr_t* signal_stack) {
  register auto a0 asm("a0") = reinterpret_cast<uint64_t>(context);
  register auto a1 asm("a1") = reinterpret_cast<uint64_t>(signal_stack);
  asm volatile("call donky_gate_enter"
               : "+r"(a0), "+r"(a1)
               :
               : LOST_IN_A_SWITCH);
  return {a0, a1};
}

}  // namespace donky::riscv

#endif  // __ASSEMBLER__
#endif  // DONKY_BACKENDS_RISCV_GATE_H_

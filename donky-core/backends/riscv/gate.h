// The call gate's data, for C++ and for gate.S.
#ifndef DONKY_BACKENDS_RISCV_GATE_H_
#define DONKY_BACKENDS_RISCV_GATE_H_

#define CONTEXT_HOST_SP (65 * 8)
#define CONTEXT_TRAP_ENTRY (66 * 8)
#define CONTEXT_ANSWERER (67 * 8)
#define CONTEXT_USER (68 * 8)
#define CONTEXT_CALLS (69 * 8)
#define CONTEXT_ADMITTED (70 * 8)

// The gate can make the system calls below this itself.
#define GATE_NUMBERS 256

// Why Enter() returns. Each fits in ucause.
#define GATE_YIELDED 0
#define GATE_SIGNALLED 1
#define GATE_INTERRUPTED 2
#define GATE_DONKY_EXCEPTION 14

#ifndef __ASSEMBLER__

#include <array>
#include <atomic>
#include <cstddef>

#include "donky-core/backends/riscv/ecalls.h"
#include "donky-core/monitor/backend.h"

namespace donky::riscv {

constexpr uint64_t kMonitorBit = uint64_t{1} << 63;

// As in a signal's frame. They hold no value but the domain's own.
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
  // Other threads read the first of these, and write the second.
  std::atomic<uint64_t> calls;
  std::array<std::atomic<bool>, GATE_NUMBERS> admitted;
};
static_assert(offsetof(GateContext, host_sp) == CONTEXT_HOST_SP);
static_assert(offsetof(GateContext, trap_entry) == CONTEXT_TRAP_ENTRY);
static_assert(offsetof(GateContext, answerer) == CONTEXT_ANSWERER);
static_assert(offsetof(GateContext, user) == CONTEXT_USER);
static_assert(offsetof(GateContext, calls) == CONTEXT_CALLS);
static_assert(offsetof(GateContext, admitted) == CONTEXT_ADMITTED);

struct GateExit {
  uint64_t why;
  // For a Donky exception.
  uintptr_t address;
};

extern "C" {
// Once for each thread.
void donky_gate_install();
// The next trap on this thread leaves the domain, whatever it is for.
void donky_gate_interrupt();
// Not for C++ to call. A signal handler returns to the second.
void donky_gate_enter();
void donky_gate_abort();
}

[[gnu::always_inline]] inline GateExit Enter(GateContext* context,
                                             uint64_t dkru) {
  register auto a0 asm("a0") = reinterpret_cast<uint64_t>(context);
  register uint64_t a1 asm("a1") = dkru;
  asm volatile("call donky_gate_enter"
               : "+r"(a0), "+r"(a1)
               :
               : LOST_IN_A_SWITCH);
  return {a0, a1};
}

}  // namespace donky::riscv

#endif  // __ASSEMBLER__
#endif  // DONKY_BACKENDS_RISCV_GATE_H_

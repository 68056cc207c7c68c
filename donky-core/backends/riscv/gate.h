// The call gate's data, for C++ and for gate.S.
#ifndef DONKY_BACKENDS_RISCV_GATE_H_
#define DONKY_BACKENDS_RISCV_GATE_H_

#define CONTEXT_HOST_SP (65 * 8)
#define CONTEXT_TRAP_ENTRY (66 * 8)

// Why donky_gate_enter() returns.
#define GATE_YIELDED 0
#define GATE_SIGNALLED 1
#define GATE_DONKY_EXCEPTION 14

#ifndef __ASSEMBLER__

#include <cstddef>
#include <cstdint>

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
};
static_assert(offsetof(GateContext, host_sp) == CONTEXT_HOST_SP);
static_assert(offsetof(GateContext, trap_entry) == CONTEXT_TRAP_ENTRY);

struct GateExit {
  uint64_t why;
  // For a Donky exception.
  uintptr_t address;
};

extern "C" {
// Once for each thread.
void donky_gate_install();
GateExit donky_gate_enter(GateContext* context, uint64_t dkru);
// Not for C++ to call. A signal handler returns here.
void donky_gate_abort();
}

}  // namespace donky::riscv

#endif  // __ASSEMBLER__
#endif  // DONKY_BACKENDS_RISCV_GATE_H_

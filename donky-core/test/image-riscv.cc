#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "donky-core/test/image-processor.h"

// Loads registers from `in`, spins, and stores them in `out`. That is every one
// but the three arguments, the stack and thread pointers, and t6.
extern "C" void spin_in_registers(donky::test::Spin* spin, const uint64_t* in,
                                  uint64_t* out);
asm(R"(
.macro each integer, float, base
  .irp n, 1,3,5,6,7,8,9,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
  \integer x\n, \n * 8(\base)
  .endr
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  \float f\n, (32 + \n) * 8(\base)
  .endr
.endm
.pushsection .text
spin_in_registers:
  addi sp, sp, -512
  each sd, fsd, sp
  each ld, fld, a1
1:
  ld t6, 8(a0)
  addi t6, t6, 1
  sd t6, 8(a0)
  ld t6, 0(a0)
  beqz t6, 1b
  each sd, fsd, a2
  each ld, fld, sp
  addi sp, sp, 512
  ret
.popsection
)");

namespace donky::test {

const uint32_t kLoadCode = 0x00053503;    // ld a0, 0(a0)
const uint32_t kStoreCode = 0x00b53023;   // sd a1, 0(a0)
const uint32_t kReturnCode = 0x00008067;  // ret

void SyncCode() {
  if (syscall(SYS_riscv_flush_icache, 0, 0, 0) != 0) abort();
}

uint64_t Syscall(const uint64_t* word) {
  const long result = syscall(static_cast<long>(word[0]), word[1], word[2],
                              word[3], word[4], -1, 0);
  return static_cast<uint64_t>(result == -1 ? -errno : result);
}

// Dividing by zero does not trap here.
void CrashByInstruction(uint64_t how) {
  if (how == kIllegal) asm volatile("unimp");
  if (how == kBreakpoint) asm volatile("ebreak");
}

uint64_t SpinInRegisters(Spin* spin, uint64_t seed) {
  uint64_t in[64];
  uint64_t out[64];
  for (uint64_t i = 0; i < 64; ++i) in[i] = out[i] = seed * (i + 1);
  spin_in_registers(spin, in, out);
  uint64_t changes = 0;
  for (uint64_t i = 0; i < 64; ++i) changes += in[i] != out[i];
  return changes;
}

// hw/test/system has the tests of the gate.
void ServeForProcessor(uint32_t /*entry*/, donky_words* /*words*/) { abort(); }

}  // namespace donky::test

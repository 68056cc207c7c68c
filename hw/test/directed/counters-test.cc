// The clock and the counters, and which CSRs user mode can reach at all.
#include "hw/sim/devices.h"
#include "hw/test/directed/harness.h"

namespace {

constexpr uint64_t kCycle = Bit(0);
constexpr uint64_t kTime = Bit(1);

}  // namespace

TEST(both, "the time register has the CLINT's time") {
  WRITE_CSR(mcounteren, kTime);
  WRITE_CSR(scounteren, kTime);
  const uint64_t before = At<volatile uint64_t>(TIMER_TIME);
  const Outcome outcome = Run(Domain(), CODE("rdtime a0"));
  const uint64_t after = At<volatile uint64_t>(TIMER_TIME);
  EXPECT(outcome.trap, kFinished);
  EXPECT(before > 0 && before <= outcome.a0 && outcome.a0 <= after, true);
}

TEST(both, "either higher mode can hide a counter from a domain") {
  const uint64_t read = CODE("rdcycle a0");
  EXPECT(Run(Domain(), read).trap, kFinished);
  WRITE_CSR(scounteren, kTime);
  EXPECT(Run(Domain(), read).trap, ToMachine(kIllegalInstruction));
  WRITE_CSR(scounteren, kCycle);
  WRITE_CSR(mcounteren, kTime);
  EXPECT(Run(Domain(), read).trap, ToMachine(kIllegalInstruction));
}

TEST(both, "the firmware can write the counters' event selectors") {
  const uint64_t code = CODE("csrw mhpmevent3, zero; csrw mhpmevent18, zero");
  EXPECT(Run(Machine(), code).trap, kFinished);
  EXPECT(Run(Supervisor(), code).trap, ToMachine(kIllegalInstruction));
}

// Any other would be shared by all domains, as nothing switches it.
TEST(both, "a domain has no CSR but the floating-point ones and the counters") {
  const uint64_t reads = CODE(R"(
    .set .Lindex, 0
    .rept 1024
      csrr a0, (.Lindex >> 8 << 10) | (.Lindex & 0xff); ebreak
      .set .Lindex, .Lindex + 1
    .endr)");
  for (uint64_t index = 0; index < 1024; index++) {
    const uint64_t csr = index >> 8 << 10 | (index & 0xff);
    const bool exists = (csr >= 1 && csr <= 3) || csr == 0xc00;
    const bool read = Run(Domain(), reads + 8 * index).trap == kFinished;
    EXPECT(csr << 4 | read, csr << 4 | exists);
  }
}

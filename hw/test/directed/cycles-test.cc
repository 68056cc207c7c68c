// What the hardware itself costs, with warm caches and the least handler that
// works. A monitor adds its own instructions to these.
#include "hw/test/directed/harness.h"

namespace {

constexpr uint64_t kKey = 0x44;
constexpr uint64_t kRounds = 64;

// A snippet that repeats `body` a0 times, and returns the cycles in a0.
#define TIMED(body)                     \
  CODE("rdcycle t4; 1: " body           \
       "\naddi a0, a0, -1; bnez a0, 1b" \
       "\nrdcycle a0; sub a0, a0, t4")

// Cycles a round, with the loop's two instructions. Zero if the snippet traps.
uint64_t Cycles(Mode mode, uint64_t code, uint64_t a1 = 0, uint64_t a2 = 0) {
  Run(mode, code, 2, a1, a2);
  const Outcome once = Run(mode, code, kRounds, a1, a2);
  const Outcome twice = Run(mode, code, 2 * kRounds, a1, a2);
  if (twice.trap != kFinished) return 0;
  return (twice.a0 - once.a0 + kRounds / 2) / kRounds;
}

}  // namespace

TEST(donky, "cycles: the gate is timed") {
  WRITE_CSR(utvec, CODE("csrr t0, uepc; addi t0, t0, 4; csrw uepc, t0; uret"));
  const uint64_t gate = Cycles(Domain(), TIMED("ecall"));
  const uint64_t write = Cycles(Monitor(), TIMED("csrs dkru, a1"), 1);
  // Two pages take turns in one slot, so that each load faults.
  WRITE_CSR(utvec, CODE("csrr t0, dkru; xori t0, t0, 1; csrw dkru, t0; uret"));
  const uint64_t refills =
      Cycles(Domain(kKey), TIMED("ld t1, 0(a1); ld t2, 0(a2)"),
             Map(kKey ^ 1).address, Map(kKey, kData, 1).address);
  EXPECT(gate && write && refills, true);
  Figure("gateRoundTrip", gate);
  Figure("dkruWrite", write);
  Figure("keyRefill", refills / 2);
}

TEST(both, "cycles: a permitted access takes as long as one to key 0") {
  const uint64_t code = TIMED("ld t0, 0(a1); ld t1, 8(a1); sd t0, 16(a1)");
  const uint64_t keyed = Cycles(Domain(kKey), code, Map(kKey).address);
  EXPECT(keyed > 0, true);
  EXPECT(Cycles(Domain(kKey), code, Map(0).address), keyed);
  Figure("accessLoop", keyed);
}

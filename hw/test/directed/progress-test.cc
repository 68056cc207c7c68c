// Faults are routine in a domain, and the core runs ahead of them. Nothing that
// it starts there may keep it from reaching the trap. A failure is a hang.
#include "hw/test/directed/harness.h"

namespace {

constexpr uint64_t kKey = 0x99;

// The division holds the store back until both loads have faulted. The atomic
// then waits for that store to reach the cache.
uint64_t Trap(const Page& forbidden) {
  const Page own = Map(0, kData, 1);
  const uint64_t code = CODE(R"(
    fdiv.d ft0, ft1, ft1; sd a0, 64(a2); amoadd.d zero, a0, (a2)
    ld t0, 128(a1); ld t1, 128(a1); ld t2, 128(a1))");
  Run(Supervisor(), code, 0, forbidden.address, own.address);
  Run(Domain(), code, 0, forbidden.address, own.address);
  return Run(Domain(), code, 0, forbidden.address, own.address).trap;
}

}  // namespace

TEST(donky, "loads of a foreign key behind an atomic do not stop the core") {
  EXPECT(Trap(Map(kKey)), kStopped);
}

TEST(both, "loads of a supervisor's page behind an atomic do not stop it") {
  EXPECT(Trap(Map(0, kData & ~kUser)), ToSupervisor(kLoadPageFault));
}

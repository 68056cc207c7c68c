// Faults are routine in a domain, and the core runs ahead of them. Nothing that
// it starts there may keep it from reaching the trap.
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

TEST(both, "a fetch from the last halfword of a forbidden page faults") {
  constexpr uint64_t kEbreak = 0x00100073;
  const Page first = Map(0, kData | kExecute);
  const Page next = Map(0, kData | kExecute, 1);
  first.memory[511] = uint64_t{0x0513} << 48 | kEbreak;  // Half of li a0, 7.
  next.memory[0] = kEbreak << 16 | 0x0070;
  asm volatile("fence.i" ::: "memory");
  const uint64_t last = next.address - 2;
  EXPECT(Run(Domain(), last).a0, 7);
  // The cache still has the page's bytes, and the TLB then has the page.
  Map(0, (kData | kExecute) & ~kUser);
  EXPECT(Run(Supervisor(), CODE("jr a0"), last - 6).trap, kFinished);
  const Outcome outcome = Run(Domain(), last);
  EXPECT(outcome.trap, ToSupervisor(kFetchPageFault));
  EXPECT(outcome.epc, last);
}

// Linux maps code on demand, so one instruction can fault on two pages.
#include "hw/test/directed/harness.h"

TEST(both, "an instruction across two absent pages faults on each in turn") {
  constexpr uint64_t kEbreak = 0x00100073;
  constexpr uint64_t kCode = kData | kExecute;
  // It is li a0, 7.
  const Page first = Map(0, kCode);
  const Page next = Map(0, kCode, 1);
  first.memory[511] = uint64_t{0x0513} << 48;
  next.memory[0] = kEbreak << 16 | 0x0070;
  asm volatile("fence.i" ::: "memory");

  // Map() would overwrite the code.
  const auto set = [](int index, const Page& page, uint64_t flags) {
    page_tables[2][index + 1] = Pte(AddressOf(page.memory), flags);
    FlushTlb();
  };
  set(0, first, 0);
  set(1, next, 0);
  const uint64_t start = next.address - 2;
  const auto fault = [start] {
    const Outcome outcome = Run(Domain(), start);
    const bool precise =
        outcome.trap == ToSupervisor(kFetchPageFault) && outcome.epc == start;
    return precise ? outcome.tval : 0;
  };
  EXPECT(fault(), start);
  set(0, first, kCode);
  EXPECT(fault(), next.address);
  set(1, next, kCode);
  EXPECT(Run(Domain(), start).a0, 7);
}

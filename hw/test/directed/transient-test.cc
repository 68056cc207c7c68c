// A load that faults must not pass its data to the instructions behind it,
// which run until the fault commits and can leave the data in the cache.
#include "hw/test/directed/harness.h"

namespace {

constexpr uint64_t kKey = 0x33;
constexpr uint64_t kNothing = 0;

uint64_t CyclesToLoad(uint64_t physical) {
  return Run(Machine(), CODE(R"(
    csrr t0, mcycle; fence; ld t1, 0(a0); fence; csrr a0, mcycle
    sub a0, a0, t0)"),
             physical)
      .a0;
}

// A load that is killed gets the word of some way in its set, whatever its tag.
// So this puts the secret in every way, out of more pages than there are ways.
void Plant(const Page& secret, uint64_t value) {
  alignas(kPageSize) static volatile uint64_t copies[32][512];
  for (auto& page : copies) page[0] = value;
  secret.memory[0] = value;
  for (auto& page : copies) static_cast<void>(page[0] + secret.memory[0]);
}

// The secret is an offset into a probe page. Returns the one among the
// candidates whose line `mode` brought into the cache. No line is used twice.
uint64_t Steal(Mode mode, uint64_t flags, uint64_t candidates) {
  const Page secret = Map(kKey, flags);
  const Page probe = Map(0, kData, 3);
  // The divisions hold the fault back. Each result has its own register,
  // because the core issues no write to one until the last has committed.
  const uint64_t code = CODE(R"(
    fdiv.d ft0, ft1, ft1; fdiv.d ft2, ft1, ft1
    ld t0, 0(a0); add t1, t0, a1; ld t2, 0(t1))");
  // A rehearsal warms the TLB and the caches, apart from the candidates.
  Plant(secret, 0);
  Run(Supervisor(), CODE("ld t0, 0(a0); ld t0, 0(a1)"), secret.address,
      probe.address);
  Run(mode, code, secret.address, probe.address);
  Plant(secret, candidates + 128);
  Run(mode, code, secret.address, probe.address);

  CyclesToLoad(AddressOf(probe.memory));
  const uint64_t hit = CyclesToLoad(AddressOf(probe.memory));
  for (uint64_t offset = candidates; offset < candidates + 256; offset += 64) {
    if (CyclesToLoad(AddressOf(probe.memory) + offset) <= hit + 1)
      return offset;
  }
  return kNothing;
}

}  // namespace

TEST(both, "cycles: the cache gives away what a permitted load read") {
  EXPECT(Steal(Domain(kKey), kData, 1024), 1024 + 128);
}

TEST(donky, "cycles: the cache gives away nothing of a page with another key") {
  EXPECT(Steal(Domain(), kData, 2048), kNothing);
}

TEST(both, "cycles: the cache gives away nothing of the supervisor's pages") {
  EXPECT(Steal(Domain(kKey), kData & ~kUser, 3072), kNothing);
}

// The check of a fetch against DKRU, which a bit of ustatus turns on.
#include "hw/test/directed/harness.h"

namespace {

constexpr uint64_t kKey = 0x1c9;
constexpr uint64_t kCode = kData | kExecute;
constexpr uint64_t kRefused = ToMachine(kFetchAccessFault);

constexpr uint64_t kEbreak = 0x00100073;
constexpr uint64_t kLoadSeven = 0x00700513;  // li a0, 7
constexpr uint64_t kWriteDkru = 0x04659073;  // csrw dkru, a1

void CheckFetches() { WRITE_CSR(ustatus, kCheckFetches); }
void SyncCode() { asm volatile("fence.i" ::: "memory"); }

// Returns the address of code that leaves 7 in a0.
uint64_t MapCode(uint64_t key, uint64_t flags = kCode) {
  const Page page = Map(key, flags);
  page.memory[0] = kEbreak << 32 | kLoadSeven;
  SyncCode();
  return page.address;
}

// Returns the address where two pages meet, with these words on either side.
uint64_t MapSeam(uint64_t first_key, uint64_t before, uint64_t second_key,
                 uint64_t after) {
  Map(first_key, kCode).memory[511] = before;
  const Page second = Map(second_key, kCode, 1);
  second.memory[0] = after;
  SyncCode();
  return second.address;
}

}  // namespace

TEST(both, "a fetch is not checked until ustatus says so") {
  const Outcome outcome = Run(Domain(), MapCode(kKey));
  EXPECT(outcome.trap, kFinished);
  EXPECT(outcome.a0, 7);
}

TEST(donky, "a checked fetch from a key that is in no slot is refused") {
  const uint64_t code = MapCode(kKey);
  CheckFetches();
  for (int bit = 0; bit < 10; bit++) {
    const Outcome outcome =
        Run(Domain(kKey ^ Bit(bit)), CODE("jr a1"), 0, code);
    EXPECT(outcome.trap, kRefused);
    EXPECT(outcome.epc, code);
    EXPECT(outcome.tval, code);
    EXPECT(outcome.a0, 0);
  }
}

TEST(both, "a checked fetch needs a slot of either kind, or key 0") {
  CheckFetches();
  for (int slot = 0; slot < kSlots; slot++) {
    EXPECT(Run(Domain(Slot(slot, kKey)), MapCode(kKey)).a0, 7);
    EXPECT(Run(Domain(ReadOnlySlot(slot, kKey)), MapCode(kKey)).a0, 7);
  }
  const Mode full = Domain(Slot(0, 1) | Slot(1, 2) | Slot(2, 3) | Slot(3, 4));
  EXPECT(Run(full, MapCode(0)).a0, 7);
}

TEST(both, "the fetches of the monitor and the supervisor are not checked") {
  CheckFetches();
  EXPECT(Run(Monitor(), MapCode(kKey)).a0, 7);
  const uint64_t code = MapCode(kKey, kCode & ~kUser);
  EXPECT(Run(Supervisor(), CODE("jr a1"), 0, code).a0, 7);
}

TEST(both, "a fetch's page fault comes before its key") {
  CheckFetches();
  const uint64_t unusable[] = {kCode & ~kValid, kCode & ~kUser, kData};
  for (const uint64_t flags : unusable) {
    EXPECT(Run(Domain(), MapCode(kKey, flags)).trap,
           ToSupervisor(kFetchPageFault));
  }
}

TEST(donky, "code that has run before is still checked") {
  const uint64_t code = MapCode(kKey);
  EXPECT(Run(Domain(), code).a0, 7);
  CheckFetches();
  EXPECT(Run(Domain(), code).trap, kRefused);
  const Mode allowed[] = {Monitor(), Domain(kKey)};
  for (const Mode& mode : allowed) {
    EXPECT(Run(mode, code).a0, 7);
    EXPECT(Run(Domain(), code).trap, kRefused);
  }
}

TEST(donky, "the fetch after uret or a write to DKRU obeys the new value") {
  const uint64_t code = MapCode(kKey);
  const uint64_t leave = CODE("csrw ustatus, a1; csrw uepc, a2; uret");
  EXPECT(Run(Monitor(), leave, 0, 0, code).a0, 7);
  EXPECT(Run(Monitor(), leave, 0, kCheckFetches, code).trap, kRefused);

  const Page page = Map(kKey, kCode);
  page.memory[0] = kLoadSeven << 32 | kWriteDkru;
  page.memory[1] = kEbreak;
  SyncCode();
  EXPECT(Run(Monitor(), page.address, 0, kKey).a0, 7);
  const Outcome outcome = Run(Monitor(), page.address, 0, 0);
  EXPECT(outcome.trap, kRefused);
  EXPECT(outcome.epc, page.address + 4);
  EXPECT(outcome.a0, 0);
}

TEST(donky, "an instruction across two pages needs the keys of both") {
  constexpr uint64_t kBefore = kLoadSeven << 48;
  constexpr uint64_t kAfter = kEbreak << 16 | kLoadSeven >> 16;
  CheckFetches();
  for (int foreign = 0; foreign < 2; foreign++) {
    const uint64_t seam =
        MapSeam(foreign ? 0 : kKey, kBefore, foreign ? kKey : 0, kAfter);
    EXPECT(Run(Domain(kKey), seam - 2).a0, 7);
    const Outcome outcome = Run(Domain(), seam - 2);
    EXPECT(outcome.trap, kRefused);
    EXPECT(outcome.epc, seam - 2);
    EXPECT(outcome.tval, foreign ? seam : seam - 2);
    EXPECT(outcome.a0, 0);
  }
}

TEST(donky, "code runs up to a foreign page, and no further") {
  constexpr uint64_t kShortLoadSeven = 0x451d;
  CheckFetches();
  const uint64_t seam = MapSeam(0, kShortLoadSeven << 48, kKey, kEbreak);
  const Outcome outcome = Run(Domain(), seam - 2);
  EXPECT(outcome.a0, 7);
  EXPECT(outcome.trap, kRefused);
  EXPECT(outcome.epc, seam);
}

TEST(donky, "the gate and uret leave the check of fetches as it is") {
  CheckFetches();
  Run(Domain(), CODE("ecall"));
  EXPECT(READ_CSR(ustatus), kCheckFetches);
  Run(Monitor(), CODE("csrw uepc, a2; uret"), 0, 0, CODE(""));
  EXPECT(READ_CSR(ustatus) & kCheckFetches, kCheckFetches);
}

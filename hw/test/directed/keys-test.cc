// The check of a page's key against DKRU.
#include "hw/test/directed/harness.h"

namespace {

constexpr uint64_t kKey = 0x2a5;
constexpr uint64_t kMark = 0x77;

// Each has its address in a1, and its operand and any result in a0.
uint64_t Load() { return CODE("ld a0, 0(a1)"); }
uint64_t Store() { return CODE("sd a0, 0(a1)"); }

// The table has an entry every eight bytes.
constexpr uint64_t kReads = 11;
constexpr uint64_t kAccesses = 41;
uint64_t Access(uint64_t index) {
  return 8 * index + CODE(R"(
    .irp op, lb, lbu, lh, lhu, lw, lwu, ld
      \op a0, 0(a1); ebreak
    .endr
    flw fa0, 0(a1); ebreak
    fld fa0, 0(a1); ebreak
    .option rvc
    c.lw a0, 0(a1); c.nop; c.nop; c.ebreak
    c.ld a0, 0(a1); c.nop; c.nop; c.ebreak
    c.sw a0, 0(a1); c.nop; c.nop; c.ebreak
    c.sd a0, 0(a1); c.nop; c.nop; c.ebreak
    .option norvc
    .irp op, sb, sh, sw, sd
      \op a0, 0(a1); ebreak
    .endr
    fsw fa0, 0(a1); ebreak
    fsd fa0, 0(a1); ebreak
    lr.w a0, (a1); ebreak
    lr.d a0, (a1); ebreak
    .irp op, sc, amoswap, amoadd, amoand, amoor, amoxor, amomin, amomax, amominu, amomaxu
      \op\().w a0, a0, (a1); ebreak
      \op\().d a0, a0, (a1); ebreak
    .endr)");
}

}  // namespace

TEST(baseline, "without keys, user code reads and overwrites any user page") {
  const Page page = Map(kKey);
  EXPECT(Run(Domain(), Load(), 0, page.address).a0, kSecret);
  EXPECT(Run(Domain(), Store(), kMark, page.address).trap, kFinished);
  EXPECT(page.memory[0], kMark);
}

TEST(donky, "no load, store or atomic reaches a key that is in no slot") {
  const Page page = Map(kKey);
  const Mode mode = Domain(Slot(0, 1) | Slot(1, 2) | Slot(2, 3) | Slot(3, 4));
  for (uint64_t i = 0; i < kAccesses; i++) {
    const Outcome outcome = Run(mode, Access(i), kMark, page.address);
    EXPECT(outcome.trap, kStopped);
    EXPECT(outcome.tval, page.address);
    EXPECT(outcome.epc, Access(i));
    EXPECT(outcome.a0, kMark);
    EXPECT(page.memory[0], kSecret);
  }
}

TEST(both, "every load, store and atomic reaches a key that is in a slot") {
  const Page page = Map(kKey);
  for (uint64_t i = 0; i < kAccesses; i++) {
    EXPECT(Run(Domain(kKey), Access(i), kMark, page.address).trap, kFinished);
  }
}

TEST(both, "each slot admits its key") {
  for (int slot = 0; slot < kSlots; slot++) {
    const Page page = Map(kKey);
    const Mode mode = Domain(Slot(slot, kKey));
    EXPECT(Run(mode, Load(), 0, page.address).a0, kSecret);
    EXPECT(Run(mode, Store(), kMark, page.address).trap, kFinished);
    EXPECT(page.memory[0], kMark);
  }
}

TEST(donky, "every bit of every slot is compared") {
  const Page page = Map(kKey);
  for (int slot = 0; slot < kSlots; slot++) {
    for (int bit = 0; bit < 10; bit++) {
      const Mode mode = Domain(Slot(slot, kKey ^ Bit(bit)));
      EXPECT(Run(mode, Load(), 0, page.address).trap, kStopped);
    }
  }
}

TEST(donky, "the software bits are no fifth slot") {
  const Page page = Map(kKey);
  for (int shift = 44; shift <= 53; shift++) {
    EXPECT(Run(Domain(kKey << shift), Load(), 0, page.address).trap, kStopped);
  }
}

TEST(both, "key 0 is open, even if a slot disables writes to it") {
  const Page page = Map(0);
  const Mode full = Domain(Slot(0, 1) | Slot(1, 2) | Slot(2, 3) | Slot(3, 4));
  EXPECT(Run(full, Load(), 0, page.address).a0, kSecret);
  const Mode mode = Domain(ReadOnlySlot(0, 0) | ReadOnlySlot(1, 0) |
                           ReadOnlySlot(2, 0) | ReadOnlySlot(3, 0));
  EXPECT(Run(mode, Store(), kMark, page.address).trap, kFinished);
  EXPECT(page.memory[0], kMark);
}

TEST(donky, "point 3: none of the keys from 1 to 1023 is exempt") {
  for (uint64_t key = kKeys - 1; key > 0; key--) {
    EXPECT(Run(Domain(), Load(), 0, Map(key).address).trap, kStopped);
  }
}

// The core takes lr for a write, as it does for a page's own permissions.
TEST(donky, "write-disable stops stores and atomics, and no load") {
  const Page page = Map(kKey);
  for (uint64_t i = 0; i < kAccesses; i++) {
    for (int slot = 0; slot < kSlots; slot++) {
      const Mode mode = Domain(ReadOnlySlot(slot, kKey));
      EXPECT(Run(mode, Access(i), kMark, page.address).trap,
             i < kReads ? kFinished : kStopped);
    }
    EXPECT(page.memory[0], kSecret);
  }
}

TEST(both, "write-disable binds only its own slot") {
  const Page page = Map(kKey);
  const Mode mode = Domain(ReadOnlySlot(0, 1) | ReadOnlySlot(1, kKey) |
                           Slot(2, kKey) | ReadOnlySlot(3, kKey));
  EXPECT(Run(mode, Store(), kMark, page.address).trap, kFinished);
}

TEST(both, "point 4: write-disable binds neither monitor nor supervisor") {
  constexpr uint64_t kDkru = ReadOnlySlot(0, kKey);
  const Mode modes[] = {Monitor(kDkru), Supervisor(kDkru)};
  for (const Mode& mode : modes) {
    const Page page = Map(kKey);
    EXPECT(Run(mode, Store(), kMark, page.address).trap, kFinished);
    EXPECT(page.memory[0], kMark);
  }
}

TEST(both, "the monitor and the supervisor need no slot") {
  const Page page = Map(kKey);
  EXPECT(Run(Monitor(), Load(), 0, page.address).a0, kSecret);
  EXPECT(Run(Supervisor(), Load(), 0, page.address).a0, kSecret);
}

// Firmware emulates a misaligned access in this way.
TEST(donky, "machine mode is checked when it borrows user privilege") {
  const Page page = Map(kKey);
  const uint64_t borrow = CODE(R"(
    li t0, 1 << 17; lla t1, 1f; csrrw t1, mtvec, t1
    csrs mstatus, t0; ld a0, 0(a1); ebreak
    1: csrc mstatus, t0; jr t1)");
  EXPECT(Run(Machine(), borrow, 0, page.address).trap,
         ToMachine(kDonkyException));
  EXPECT(Run(Machine(kKey), borrow, 0, page.address).a0, kSecret);
}

TEST(both, "page faults and misalignment come first") {
  constexpr uint64_t kLoadFault = ToSupervisor(kLoadPageFault);
  constexpr uint64_t kStoreFault = ToSupervisor(kStorePageFault);
  const uint64_t unusable[] = {kData & ~kValid, kData & ~kUser};
  for (const uint64_t flags : unusable) {
    const Page page = Map(kKey, flags);
    EXPECT(Run(Domain(), Load(), 0, page.address).trap, kLoadFault);
    EXPECT(Run(Domain(), Store(), 0, page.address).trap, kStoreFault);
  }
  // From the page walker, and then from the TLB.
  const Page page = Map(kKey, kData & ~kWrite);
  EXPECT(Run(Domain(), Store(), 0, page.address).trap, kStoreFault);
  EXPECT(Run(Monitor(), Load(), 0, page.address).trap, kFinished);
  EXPECT(Run(Domain(), Store(), 0, page.address).trap, kStoreFault);

  EXPECT(Run(Domain(), Load(), 0, page.address + 1).trap,
         ToMachine(kMisalignedLoad));
  EXPECT(Run(Domain(), Store(), 0, page.address + 1).trap,
         ToMachine(kMisalignedStore));
}

TEST(donky, "the key comes before physical memory protection") {
  const Page page = Map(kKey);
  WRITE_CSR(pmpaddr0, AddressOf(page.memory) / 4 | 0x1ff);
  WRITE_CSR(pmpaddr1, UINT64_MAX);
  WRITE_CSR(pmpcfg0, 0x1f'18);
  EXPECT(Run(Domain(), Load(), 0, page.address).trap, kStopped);
  EXPECT(Run(Domain(kKey), Load(), 0, page.address).trap,
         ToMachine(kLoadAccessFault));
}

TEST(donky, "large pages and high addresses have keys") {
  const uint64_t physical = AddressOf(Map(0).memory);
  page_tables[1][1] = Pte(physical & -Bit(21), kData, kKey);
  page_tables[0][511] = Pte(physical & -Bit(30), kData, kKey);
  FlushTlb();
  const uint64_t addresses[] = {Bit(21) + physical % Bit(21),
                                -Bit(30) + physical % Bit(30)};
  for (const uint64_t address : addresses) {
    const Outcome outcome = Run(Domain(), Load(), 0, address);
    EXPECT(outcome.trap, kStopped);
    EXPECT(outcome.tval, address);
    EXPECT(Run(Domain(kKey), Load(), 0, address).a0, kSecret);
  }
}

TEST(both, "only a leaf has a key") {
  page_tables[0][0] |= Pte(0, 0, kKey);
  page_tables[1][0] |= Pte(0, 0, kKey);
  EXPECT(Run(Domain(), Load(), 0, Map(0).address).a0, kSecret);
}

TEST(both, "without paging there are no keys") {
  const Page page = Map(kKey);
  EXPECT(Run(Monitor(), Load(), 0, page.address).a0, kSecret);
  WRITE_CSR(satp, 0);
  EXPECT(Run(Domain(), Load(), 0, AddressOf(page.memory)).a0, kSecret);
}

TEST(donky, "a page that the monitor left in the TLB is still checked") {
  const Page page = Map(kKey);
  EXPECT(Run(Monitor(), Load(), 0, page.address).a0, kSecret);
  EXPECT(Run(Domain(), Load(), 0, page.address).trap, kStopped);
}

TEST(donky, "a fault is precise") {
  const Page foreign = Map(kKey);
  const Page own = Map(0, kData, 1);
  const uint64_t code = CODE("sd a0, 0(a2); sd a0, 0(a1); sd a0, 8(a2)");
  for (int warm = 0; warm < 2; warm++) {
    own.memory[0] = 0;
    own.memory[1] = 0;
    EXPECT(Run(Domain(), code, kMark, foreign.address, own.address).epc,
           code + 4);
    EXPECT(own.memory[0], kMark);
    EXPECT(own.memory[1], 0);
  }
}

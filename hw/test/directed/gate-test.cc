// The call gate: the ways into and out of the monitor.
#include "hw/test/directed/harness.h"

namespace {

constexpr uint64_t kKey = 0x15a;
constexpr uint64_t kDkru = Slot(0, 7) | ReadOnlySlot(3, 9) | Bit(50);

uint64_t Call() { return CODE("ecall"); }
uint64_t Load() { return CODE("ld a0, 0(a1)"); }
uint64_t Leave() { return CODE("csrw uepc, a2; uret"); }

}  // namespace

TEST(baseline, "without the gate, any user code calls the kernel") {
  EXPECT(Run(Domain(), Call()).trap, ToSupervisor(kUserCall));
}

TEST(donky, "a domain's ecall enters the monitor, in user mode") {
  WRITE_CSR(sepc, 0x100);
  WRITE_CSR(scause, 1);
  const Outcome outcome = Run(Domain(kDkru), Call());
  EXPECT(outcome.trap, ToMonitor(kUserCall));
  EXPECT(outcome.epc, Call());
  EXPECT(outcome.privilege, 0);
  EXPECT(outcome.dkru, kDkru | kMonitorBit);
  EXPECT(READ_CSR(sepc), 0x100);
  EXPECT(READ_CSR(scause), 1);
}

TEST(donky, "the monitor's ecall goes to the kernel") {
  WRITE_CSR(uepc, 0x100);
  const Outcome outcome = Run(Monitor(kDkru), Call());
  EXPECT(outcome.trap, ToSupervisor(kUserCall));
  EXPECT(outcome.dkru, kDkru | kMonitorBit);
  EXPECT(READ_CSR(uepc), 0x100);
}

TEST(both, "an ecall from a higher mode never enters the monitor") {
  WRITE_CSR(medeleg, UINT64_MAX ^ Bit(kBreakpoint));
  WRITE_CSR(sedeleg, UINT64_MAX);
  EXPECT(Run(Supervisor(), Call()).trap, ToMachine(kSupervisorCall));
  EXPECT(Run(Machine(), Call()).trap, ToMachine(kMachineCall));
}

TEST(donky, "each cause needs its own bit in medeleg and in sedeleg") {
  const Page page = Map(kKey);
  const int causes[] = {kUserCall, kDonkyException};
  for (const int cause : causes) {
    const uint64_t code = cause == kUserCall ? Call() : Load();
    for (int both = 0; both < 4; both++) {
      const uint64_t others = ~Bit(cause) & ~Bit(kBreakpoint);
      WRITE_CSR(medeleg, both & 1 ? Bit(cause) : others);
      WRITE_CSR(sedeleg, both & 2 ? Bit(cause) : others);
      const Outcome outcome = Run(Domain(kDkru), code, 0, page.address);
      EXPECT(outcome.trap, both == 3   ? ToMonitor(cause)
                           : both == 1 ? ToSupervisor(cause)
                                       : ToMachine(cause));
      EXPECT(outcome.epc, code);
      EXPECT(outcome.dkru, both == 3 ? kDkru | kMonitorBit : kDkru);
      if (cause == kDonkyException) EXPECT(outcome.tval, page.address);
    }
  }
}

TEST(donky, "no other trap enters the monitor or changes its bit") {
  constexpr uint64_t kTimer = 5;
  WRITE_CSR(sedeleg, UINT64_MAX);
  WRITE_CSR(sideleg, UINT64_MAX);
  const Mode modes[] = {Domain(kDkru), Monitor(kDkru)};
  for (const Mode& mode : modes) {
    WRITE_CSR(mie, 0);
    const Outcome fault = Run(mode, Load());
    EXPECT(fault.trap, ToSupervisor(kLoadPageFault));
    EXPECT(fault.dkru, mode.dkru);

    WRITE_CSR(mideleg, Bit(kTimer));
    WRITE_CSR(mie, Bit(kTimer));
    WRITE_CSR(mip, Bit(kTimer));
    const Outcome interrupt = Run(mode, Call());
    EXPECT(interrupt.trap, ToSupervisor(kInterrupt | kTimer));
    EXPECT(interrupt.dkru, mode.dkru);
  }
}

TEST(donky, "sret keeps the monitor bit as it is") {
  const uint64_t code = CODE("li t0, 1 << 8; csrc sstatus, t0; sret");
  WRITE_CSR(sepc, Call());
  EXPECT(Run(Supervisor(kDkru), code).trap, ToMonitor(kUserCall));
  EXPECT(Run(Supervisor(kMonitorBit), code).trap, ToSupervisor(kUserCall));
}

TEST(donky, "uret goes to uepc in user mode, and clears the monitor bit") {
  const uint64_t target = CODE("li a0, 5");
  const Mode modes[] = {Monitor(kDkru), Supervisor(kDkru | kMonitorBit),
                        Machine(kDkru | kMonitorBit)};
  for (const Mode& mode : modes) {
    const Outcome outcome = Run(mode, Leave(), 0, 0, target);
    EXPECT(outcome.trap, kFinished);
    EXPECT(outcome.a0, 5);
    EXPECT(outcome.privilege, 0);
    EXPECT(outcome.dkru, kDkru);
  }
}

// It would tell the domain what uepc holds.
TEST(donky, "a domain's uret traps") {
  const uint64_t code = CODE("uret");
  WRITE_CSR(uepc, Call());
  const Outcome outcome = Run(Domain(), code);
  EXPECT(outcome.trap, kStopped);
  EXPECT(outcome.epc, code);
  EXPECT(outcome.tval, 0x00200073);
}

TEST(donky, "the gate stacks the enable bit of ustatus") {
  WRITE_CSR(ustatus, 0x01);
  Run(Domain(), Call());
  EXPECT(READ_CSR(ustatus), 0x10);
  Run(Monitor(), Leave(), 0, 0, CODE(""));
  EXPECT(READ_CSR(ustatus), 0x11);
}

TEST(donky, "a jump into the monitor's code gains nothing") {
  const Page page = Map(kKey);
  const uint64_t handler = CODE("beqz a2, 1f; ld a0, 0(a1); 1:");
  const uint64_t jump = CODE("jr a0");
  WRITE_CSR(utvec, handler);
  EXPECT(Run(Domain(), Call(), 0, page.address, 1).a0, kSecret);
  WRITE_CSR(sedeleg, Bit(kUserCall));
  const Outcome outcome = Run(Domain(), jump, handler, page.address, 1);
  EXPECT(outcome.trap, ToSupervisor(kDonkyException));
  EXPECT(outcome.dkru, 0);
}

TEST(donky, "the monitor loads a missing key, and the access is retried") {
  const Page page = Map(kKey);
  WRITE_CSR(utvec, CODE("csrs dkru, a2; uret"));
  const Outcome outcome = Run(Domain(), CODE("amoadd.d a0, a0, (a1)"), 1,
                              page.address, Slot(1, kKey));
  EXPECT(outcome.a0, kSecret);
  EXPECT(outcome.dkru, Slot(1, kKey));
  EXPECT(page.memory[0], kSecret + 1);
}

// The core runs a load or a store while the instruction before it waits to
// commit. A division makes it wait, and the second round finds the caches warm.
#define SLOWLY(text) CODE("fdiv.d ft0, ft1, ft1; " text)

TEST(donky, "point 6: the access after a write to DKRU obeys the new value") {
  const Page page = Map(kKey);
  const uint64_t codes[] = {SLOWLY("csrw dkru, a2; ld a0, 0(a1)"),
                            SLOWLY("csrw dkru, a2; sd a0, 0(a1)"),
                            SLOWLY("csrw dkru, a2; amoswap.d a0, a0, (a1)")};
  for (const uint64_t code : codes) {
    for (int round = 0; round < 2; round++) {
      const Outcome outcome = Run(Monitor(kKey), code, 0, page.address, 0);
      EXPECT(outcome.trap, kStopped);
      EXPECT(outcome.epc, code + 8);
      EXPECT(page.memory[0], kSecret);
    }
  }
  EXPECT(Run(Monitor(), codes[0], 0, page.address, kKey).a0, kSecret);
  EXPECT(Run(Monitor(), CODE("csrw dkru, zero; csrr a0, utvec")).trap,
         kStopped);
  EXPECT(Run(Monitor(), CODE("csrw dkru, zero; ecall")).trap,
         ToMonitor(kUserCall));
}

TEST(donky, "point 6: so does the access after uret") {
  const Page page = Map(kKey);
  const uint64_t codes[] = {SLOWLY("csrw uepc, a2; uret; ld a0, 0(a1)"),
                            SLOWLY("csrw uepc, a2; uret; sd a0, 0(a1)"),
                            SLOWLY("csrw uepc, a2; uret; csrr a0, dkru")};
  for (const uint64_t code : codes) {
    for (int round = 0; round < 2; round++) {
      const Outcome outcome = Run(Monitor(), code, 0, page.address, code + 12);
      EXPECT(outcome.trap, kStopped);
      EXPECT(outcome.epc, code + 12);
      EXPECT(outcome.a0, 0);
      EXPECT(page.memory[0], kSecret);
    }
  }
}

TEST(both, "user mode has no privileged or custom instruction") {
  const uint64_t code = CODE(R"(
    .irp op, sret, mret, dret, wfi, sfence.vma
      \op; ebreak
    .endr
    .irp opcode, 0x0b, 0x2b, 0x5b, 0x7b
      .word \opcode; ebreak
    .endr)");
  for (uint64_t i = 0; i < 9; i++) {
    const Outcome outcome = Run(Domain(), code + 8 * i);
    EXPECT(outcome.trap, ToMachine(kIllegalInstruction));
    EXPECT(outcome.privilege, 0);
  }
}

// The extension's registers, and who may touch them.
#include "hw/test/directed/harness.h"

namespace {

constexpr uint64_t kOnes = UINT64_MAX;
constexpr uint64_t kMark = 0x1234'5670;

// DKRU is first, and the two that belong to the supervisor are last.
constexpr uint64_t kUserCsrs = 9;
constexpr uint64_t kCsrs = 11;
constexpr uint64_t kForms = 7;
constexpr uint64_t kSwap = 0;
constexpr uint64_t kLook = 1;

// An instruction that takes its operand from a1, and reads into a0.
uint64_t Access(uint64_t csr, uint64_t form) {
  return 8 * (csr * kForms + form) + CODE(R"(
    .irp csr, dkru, ustatus, uie, utvec, uscratch, uepc, ucause, utval, uip, sedeleg, sideleg
      csrrw a0, \csr, a1; ebreak
      csrr a0, \csr; ebreak
      csrrs a0, \csr, a1; ebreak
      csrrc a0, \csr, a1; ebreak
      csrrwi a0, \csr, 31; ebreak
      csrrsi a0, \csr, 31; ebreak
      csrrci a0, \csr, 31; ebreak
    .endr)");
}

uint64_t Look(uint64_t csr) {
  return Run(Machine(READ_CSR(dkru)), Access(csr, kLook)).a0;
}

}  // namespace

TEST(donky, "point 1: a domain's access to DKRU traps, and has no effect") {
  constexpr uint64_t kDkru = Slot(0, 5) | kSoftwareBits;
  for (uint64_t form = 0; form < kForms; form++) {
    const uint64_t code = Access(0, form);
    const Outcome outcome = Run(Domain(kDkru), code, kMark, kOnes);
    EXPECT(outcome.trap, kStopped);
    EXPECT(outcome.epc, code);
    EXPECT(outcome.tval, At<uint32_t>(code));
    EXPECT(outcome.a0, kMark);
    EXPECT(outcome.dkru, kDkru | kMonitorBit);
  }
}

// The trap goes to the supervisor here, so that it changes none of them itself.
TEST(donky, "point 2: so does its access to any CSR of the N extension") {
  WRITE_CSR(sedeleg, 0);
  for (uint64_t csr = 0; csr < kUserCsrs; csr++) {
    Run(Machine(), Access(csr, kSwap), 0, 0x5555'5555);
    const uint64_t before = Look(csr);
    for (uint64_t form = 0; form < kForms; form++) {
      const Outcome outcome =
          Run(Domain(csr == 0 ? before : 0), Access(csr, form), kMark, kOnes);
      EXPECT(outcome.trap, ToSupervisor(kDonkyException));
      EXPECT(outcome.a0, kMark);
      EXPECT(Look(csr), before);
    }
  }
}

TEST(both, "user mode cannot touch the delegation, monitor or not") {
  const uint64_t before = READ_CSR(sedeleg);
  for (uint64_t csr = kUserCsrs; csr < kCsrs; csr++) {
    for (uint64_t form = 0; form < kForms; form++) {
      EXPECT(Run(Domain(), Access(csr, form)).trap,
             ToMachine(kIllegalInstruction));
      EXPECT(Run(Monitor(), Access(csr, form)).trap,
             ToMachine(kIllegalInstruction));
    }
  }
  EXPECT(READ_CSR(sedeleg), before);
}

TEST(donky, "monitor, supervisor and machine read and write the registers") {
  constexpr uint64_t kWritable[kCsrs] = {kOnes, 0x15,         0,   ~uint64_t{3},
                                         kOnes, ~uint64_t{1}, 0xf, kOnes,
                                         0,     0x4100,       0};
  const Mode modes[] = {Monitor(), Supervisor(), Machine()};
  for (const Mode& mode : modes) {
    const uint64_t csrs = mode.privilege == 0 ? kUserCsrs : kCsrs;
    for (uint64_t csr = 0; csr < csrs; csr++) {
      EXPECT(Run(mode, Access(csr, kSwap), 0, kOnes).trap, kFinished);
      EXPECT(Look(csr), kWritable[csr]);
      EXPECT(Run(mode, Access(csr, kSwap), 0, 0).a0,
             csr == 0 ? mode.dkru : kWritable[csr]);
      EXPECT(Look(csr), 0);
    }
  }
}

TEST(donky, "csrrs and csrrc change single bits of DKRU") {
  const uint64_t code = CODE("csrs dkru, a0; csrc dkru, a1");
  EXPECT(Run(Monitor(0b0110), code, 0b1000, 0b0010).dkru, kMonitorBit | 0b1100);
}

TEST(donky, "an invalid address in uepc or utvec stays invalid") {
  for (int bit = 38; bit < 64; bit++) {
    const uint64_t addresses[] = {Bit(bit), -4 ^ Bit(bit)};
    for (const uint64_t address : addresses) {
      WRITE_CSR(uepc, address);
      WRITE_CSR(utvec, address);
      const uint64_t kept = READ_CSR(uepc);
      EXPECT(kept >> 63 ^ (kept >> 38 & 1), 1);
      EXPECT(READ_CSR(utvec), kept);
    }
  }
}

TEST(donky, "point 5: uie, uip and ustatus leave the supervisor's bits alone") {
  constexpr uint64_t kSupervisorInterrupts = 0x222;
  constexpr uint64_t kEnables = 0x22;  // SIE and SPIE
  const uint64_t code = CODE("csrw uie, a0; csrw uip, a0; csrw ustatus, a0");
  WRITE_CSR(mideleg, kOnes);
  WRITE_CSR(sideleg, kOnes);

  EXPECT(Run(Monitor(), code, kOnes).trap, kFinished);
  EXPECT(READ_CSR(mie), 0);
  EXPECT(READ_CSR(sip), 0);
  EXPECT(READ_CSR(sstatus) & kEnables, 0);

  WRITE_CSR(mie, kSupervisorInterrupts);
  EXPECT(Run({0, kMonitorBit, kEnables}, code, 0).trap, kFinished);
  EXPECT(READ_CSR(sstatus) & kEnables, kEnables);
  EXPECT(READ_CSR(mie), kSupervisorInterrupts);
}

TEST(both, "the CSRs beside the extension's do not exist") {
  const uint64_t code = CODE(R"(
    .irp csr, 0x006, 0x045, 0x047, 0x0c6, 0x146, 0x446, 0x846
      csrr a0, \csr; ebreak
    .endr)");
  for (uint64_t i = 0; i < 7; i++) {
    EXPECT(Run(Domain(), code + 8 * i).trap, ToMachine(kIllegalInstruction));
    EXPECT(Run(Machine(), code + 8 * i).trap, ToMachine(kIllegalInstruction));
  }
}

TEST(both, "a domain keeps the floating-point CSRs") {
  EXPECT(Run(Domain(), CODE("csrw fcsr, a0; csrr a0, frm"), 0x40).a0, 2);
}

TEST(baseline, "the baseline has none of the CSRs, no uret and no cause 14") {
  for (uint64_t csr = 0; csr < kCsrs; csr++) {
    EXPECT(Run(Machine(), Access(csr, kLook)).trap,
           ToMachine(kIllegalInstruction));
  }
  EXPECT(Run(Machine(), CODE("uret")).trap, ToMachine(kIllegalInstruction));
  EXPECT(READ_CSR(medeleg) & Bit(kDonkyException), 0);
}

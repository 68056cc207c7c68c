// What each side finds in its registers after the gate.
#include <algorithm>
#include <array>
#include <cfenv>

#include "hw/test/system/snippets.h"

namespace donky::test {
namespace {

using riscv::Registers;

constexpr uint64_t kMark = 0x5ec2e7;

// Has the domain run `ecall` with `registers`, and returns what they then hold.
// sp, gp and tp are left out.
Registers Trap(TestDomain& domain, const Registers& registers) {
  const uint64_t code = SNIPPET(
      ".macro all integer, float\n"
      ".irp n, "
      "1,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,"
      "30,31\n"
      "\\integer x\\n, \\n * 8(sp); .endr\n"
      ".irp n, "
      "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,"
      "27,28,29,30,31\n"
      "\\float f\\n, 256 + \\n * 8(sp); .endr; .endm\n"
      "addi sp, sp, -512; all sd, fsd; sd sp, 0(a0); mv sp, a0\n"
      "ld t0, 512(sp); fscsr t0; all ld, fld; ecall; all sd, fsd\n"
      "fscsr t0, zero; sd t0, 512(sp); ld sp, 0(sp); all ld, fld\n"
      "addi sp, sp, 512; .purgem all");
  // The image's trap entry may need the stack below them.
  const Shared stack(4 * kPageSize);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto* shared = reinterpret_cast<Registers*>(stack.address() + 3 * kPageSize);
  *shared = registers;
  domain.Call(kExecute, {{code, stack.With(domain.id()) + 3 * kPageSize}})
      .value();
  shared->integers[Registers::kPc] = registers.integers[Registers::kPc];
  return *shared;
}

// The rounding mode is one that makes arithmetic illegal.
Registers Marked(int64_t a7) {
  Registers registers{.fcsr = 0xff};
  for (uint64_t i = 0; i < 32; ++i) {
    registers.integers[i] = kMark + i;
    registers.floats[i] = ~(kMark + i);
  }
  registers.integers[17] = static_cast<uint64_t>(a7);
  return registers;
}

void ExpectSame(const Registers& actual, const Registers& expected) {
  for (size_t i = 0; i < 32; ++i) {
    EXPECT_EQ(actual.integers[i], expected.integers[i]) << "x" << i;
    EXPECT_EQ(actual.floats[i], expected.floats[i]) << "f" << i;
  }
  EXPECT_EQ(actual.fcsr, expected.fcsr);
}

std::array<uint64_t, 2> Clocks() {
  return {static_cast<uint64_t>(Now()),
          static_cast<uint64_t>(TimeOn(CLOCK_REALTIME))};
}

TEST(Riscv, AnAnswerInPlaceLeavesNothingElseInTheRegisters) {
  TestDomain domain(kRiscv);
  for (const uint64_t number :
       {uint64_t{SYS_clock_gettime}, uint64_t{DONKY_SYSCALL_MASK},
        uint64_t{SYS_getppid}}) {
    Registers expected = Marked(ECALL_ASK);
    expected.integers[Registers::kA1] = number;
    const auto before = Clocks();
    const Registers after = Trap(domain, expected);
    for (const int n :
         {1, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16, 17, 28, 29, 30, 31}) {
      expected.integers[n] = 0;
    }
    for (const int n : {Registers::kA0, Registers::kA1}) {
      if (number != SYS_clock_gettime) break;
      const size_t which = n == Registers::kA0 ? 0 : 1;
      expected.integers[n] =
          std::clamp(after.integers[n], before[which], Clocks()[which]);
    }
    ExpectSame(after, expected);
  }
}

TEST(Riscv, ASystemCallChangesOnlyItsResult) {
  TestDomain domain(kRiscv, {.filter = &kFilter});
  for (const auto& [number, result] :
       {std::pair{SYS_getppid, getppid()}, {SYS_getuid, -EPERM}}) {
    Registers expected = Marked(number);
    const Registers after = Trap(domain, expected);
    expected.integers[Registers::kA0] = static_cast<uint64_t>(result);
    ExpectSame(after, expected);
  }
}

TEST(Riscv, SwitchingTheCodeKeyChangesOnlyItsResult) {
  TestDomain domain(kRiscv);
  for (const int64_t number : {ECALL_OPEN_CODE, ECALL_CLOSE_CODE}) {
    Registers expected = Marked(number);
    const Registers after = Trap(domain, expected);
    expected.integers[Registers::kA0] = 0;
    ExpectSame(after, expected);
  }
}

TEST(Riscv, EachSideKeepsItsRoundingMode) {
  TestDomain domain(kRiscv);
  const auto swap = [&, code = SNIPPET("fsrm a0, a0")](uint64_t mode) {
    return domain.Call(kExecute, {{code, mode}}).value();
  };
  const uint64_t get = SNIPPET("frrm a0");
  const uint64_t set = SNIPPET("fsrm a0");
  RunInHost(set, FE_UPWARD);
  EXPECT_EQ(swap(FE_DOWNWARD), uint64_t{FE_TONEAREST});
  EXPECT_EQ(RunInHost(get), uint64_t{FE_UPWARD});
  EXPECT_EQ(swap(FE_TOWARDZERO), uint64_t{FE_DOWNWARD});
  ExpectEnd(domain.Call(kCrash, {{kIllegal}}), DONKY_FAULT, "SIGILL");
  EXPECT_EQ(RunInHost(get), uint64_t{FE_UPWARD});
  RunInHost(set, FE_TONEAREST);
}

// It yields with a call to the host, and looks at every register that it gets
// back. The control is a plain call of a function that does as the host does.
TEST(Riscv, NoRegisterOfTheHostsCrossesTheGate) {
  const uint64_t fill = SNIPPET(
      "li t0, 0x5ec2e7\n"
      ".irp r, t1,t2,t3,t4,t5,t6,a2,a3,a4,a5,a6; mv \\r, t0; .endr\n"
      ".irp r, ft0,ft5,ft11,fa0,fa7; fmv.d.x \\r, t0; .endr");
  // With the bridge's message, or else with 0 and `fill`.
  const uint64_t look = SNIPPET(
      "addi sp, sp, -512\n"
      ".irp n, 1,3,8,9,18,19,20,21,22,23,24,25,26,27; sd x\\n, \\n * 8(sp); "
      ".endr\n"
      "bnez a0, 1f; jalr a1; j 2f\n"
      "1: li t0, 7; sh t0, 0(a0); li t0, 1; sd t0, 8(a0); li a7, -1; ecall\n"
      "2: li a0, 0; li a1, 0x5ec2e7\n"
      ".irp n, "
      "1,3,5,6,7,8,9,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,"
      "31\n"
      "bne x\\n, a1, 3f; addi a0, a0, 1; 3: ; .endr\n"
      ".irp n, 0,1,2,3,4,5,6,7,10,11,12,13,14,15,16,17,28,29,30,31\n"
      "fmv.x.d t0, f\\n; bne t0, a1, 3f; addi a0, a0, 1; 3: ; .endr\n"
      ".irp n, 1,3,8,9,18,19,20,21,22,23,24,25,26,27; ld x\\n, \\n * 8(sp); "
      ".endr\n"
      "addi sp, sp, 512");
  static_assert(DONKY_MESSAGE_CALL == 7 && DONKY_HOST == 1);
  TestDomain attacker(kRiscv);
  int calls = 0;
  attacker.host = [&](donky_words* /*words*/) { calls++, RunInHost(fill); };
  const uint64_t message =
      attacker.Call(kBridge).value() - offsetof(donky_bridge, data);
  EXPECT_EQ(attacker.Call(kExecute, {{look, message}}).value(), 0U);
  EXPECT_EQ(calls, 1);
  EXPECT_NE(attacker.Call(kExecute, {{look, 0, fill}}).value(), 0U);
}

}  // namespace
}  // namespace donky::test

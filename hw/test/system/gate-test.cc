// What the gate does by itself, without leaving the domain's call.
#include <algorithm>
#include <array>
#include <cfenv>
#include <csignal>
#include <span>

#include "donky-core/backends/riscv/host-thread.h"
#include "hw/test/system/snippets.h"

namespace donky::test {
namespace {

using riscv::Registers;

constexpr uint64_t kMark = 0x5ec2e7;
constexpr donky_rule kRule{.number = SYS_getppid};
constexpr donky_filter kFilter{.rules = &kRule, .rule_count = 1};

// Makes the system call in a1 until it is stopped, with sp from a0 if not 0.
uint64_t CallForEver() {
  return SNIPPET(
      "beqz a0, 1f; mv sp, a0; 1: mv a7, a1; mv s2, a2\n"
      "2: .rept 16; ecall; .endr; j 2b");
}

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

TEST(Riscv, AnAnswerInPlaceLeavesNothingElseInTheRegisters) {
  TestDomain domain(kRiscv);
  for (const uint64_t number :
       {uint64_t{SYS_clock_gettime}, uint64_t{DONKY_SYSCALL_MASK},
        uint64_t{SYS_getppid}}) {
    Registers expected = Marked(ECALL_ASK);
    expected.integers[Registers::kA1] = number;
    const auto before = static_cast<uint64_t>(Now());
    const Registers after = Trap(domain, expected);
    for (const int n :
         {1, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16, 17, 28, 29, 30, 31}) {
      expected.integers[n] = 0;
    }
    for (const int n : {Registers::kA0, Registers::kA1}) {
      if (number != SYS_clock_gettime) break;
      expected.integers[n] =
          std::clamp(after.integers[n], before, static_cast<uint64_t>(Now()));
    }
    ExpectSame(after, expected);
  }
}

TEST(Riscv, ASystemCallChangesOnlyItsResult) {
  TestDomain domain(kRiscv, {.filter = &kFilter});
  for (const auto& [number, result] :
       {std::pair{SYS_getppid, 0}, {SYS_getuid, -EPERM}}) {
    Registers expected = Marked(number);
    const Registers after = Trap(domain, expected);
    expected.integers[Registers::kA0] = static_cast<uint64_t>(result);
    ExpectSame(after, expected);
  }
}

TEST(Riscv, TheGateMakesOnlyTheCallsThatThePresentFilterAdmits) {
  TestDomain domain(kRiscv, {.filter = &kFilter});
  TestDomain neighbour(kRiscv);
  const auto ask = [](TestDomain& asker, uint64_t number = SYS_getppid) {
    const uint64_t before = asker.stats().syscalls;
    const int64_t result = asker.Call(kSyscall, {{number}}).result();
    EXPECT_EQ(asker.stats().syscalls, before + 1);
    return result;
  };
  EXPECT_EQ(ask(domain), 0);
  EXPECT_EQ(ask(neighbour), -EPERM);
  for (const int bit : {1, 8, 16, 32}) {
    EXPECT_EQ(ask(domain, SYS_getppid ^ uint64_t{1} << bit), -EPERM) << bit;
  }

  // The kernel would answer 0, and a rule with an argument admits nothing.
  const donky_rule other{.number = SYS_fsync};
  const donky_filter by_code{
      &other, 1,
      [](void*, const donky_syscall_request*) { return int64_t{7}; }};
  ASSERT_TRUE(donky_domain_set_filter(domain.id(), &by_code, nullptr));
  EXPECT_EQ(ask(domain), 7);
  EXPECT_EQ(ask(domain, SYS_fsync), -EBADF);
  ASSERT_TRUE(donky_domain_set_filter(domain.id(), &kFilter, nullptr));
  EXPECT_EQ(ask(domain), 0);
  ASSERT_TRUE(donky_domain_set_filter(domain.id(), nullptr, nullptr));
  EXPECT_EQ(ask(domain), -EPERM);

  // The count outlasts the domain, and a fault is no call whatever a7 holds.
  ASSERT_TRUE(donky_domain_set_filter(domain.id(), &kFilter, nullptr));
  const uint64_t count = domain.stats().syscalls;
  const uint64_t theirs = neighbour.AddressOfGlobal();
  ExpectFault(domain.Call(kExecute, {{SNIPPET("mv a7, a1; ld a0, 0(a0)"),
                                      theirs, SYS_getppid}}),
              DONKY_ACCESS_READ, theirs);
  EXPECT_EQ(domain.stats().syscalls, count);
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

volatile int host_breakpoints = 0;

// It is there before the monitor's.
[[gnu::constructor]] void HandleBreakpoints() {
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int /*signal*/, siginfo_t* /*info*/, void* frame) {
    host_breakpoints = host_breakpoints + 1;
    static_cast<ucontext_t*>(frame)->uc_mcontext.__gregs[REG_PC] += 4;
  };
  sigaction(SIGTRAP, &action, nullptr);
}

TEST(Riscv, TheHostsHandlerGetsItsOwnFaultsAndNeverADomains) {
  TestDomain domain(kRiscv);
  const uint64_t breakpoint = SNIPPET(".word 0x00100073");
  RunInHost(breakpoint);
  EXPECT_EQ(host_breakpoints, 1);
  ExpectEnd(domain.Call(kExecute, {{breakpoint}}), DONKY_FAULT, "SIGTRAP");
  EXPECT_EQ(host_breakpoints, 1);
}

// The timer's signal nearly always finds this domain with the monitor bit set.
TEST(Riscv, ADomainCannotHideFromItsDeadlineInTheGate) {
  // A millisecond is 50,000 cycles, and the supervisor takes over 250 a call.
  constexpr uint64_t kMostCalls = 200;
  for (int i = 0; i < 3; ++i) {
    TestDomain domain(kRiscv, {.filter = &kFilter});
    const uint64_t before = domain.stats().syscalls;
    ExpectEnd(domain.Call(kExecute, {{CallForEver(), 0, SYS_getppid}},
                          kMillisecond + 2000 * Nanos{i}),
              DONKY_TIMEOUT, "time");
    EXPECT_GT(domain.stats().syscalls - before, kMostCalls / 2);
    EXPECT_LT(domain.stats().syscalls - before, kMostCalls);
  }
}

// Near the stack's end, the frame would go over the monitor's data. The control
// is the same stack without SS_AUTODISARM.
TEST(Riscv, ADomainCannotChooseWhereASignalsFrameGoes) {
  constexpr size_t kWords = 2048;
  auto* begin =
      reinterpret_cast<uint64_t*>(riscv::HostThread::Current(nullptr) + 1) -
      kWords;
  const std::span low(begin, kWords / 2);
  const auto hits = [&](Nanos limit) {
    std::ranges::fill(low, 0);
    TestDomain domain(kRiscv, {.filter = &kFilter});
    const donky_words words{
        {CallForEver(), AddressOf(begin + low.size()), SYS_getppid, kMark}};
    ExpectEnd(domain.Call(kExecute, words, limit), DONKY_TIMEOUT, "time");
    return std::ranges::count(low, kMark) != 0;
  };
  // The signal must find the gate, and not the few cycles between two calls. So
  // the limits are spread over one call, which takes about 7 microseconds.
  const auto attack = [&] {
    return std::ranges::any_of(
        std::array<Nanos, 4>{0, 1700, 3400, 5100},
        [&](Nanos later) { return hits(kMillisecond + later); });
  };
  EXPECT_FALSE(attack());
  const stack_t plain{begin, 0, kWords * sizeof *begin};
  stack_t earlier{};
  ASSERT_EQ(sigaltstack(&plain, &earlier), 0);
  EXPECT_TRUE(attack());
  ASSERT_EQ(sigaltstack(&earlier, nullptr), 0);
}

// A thread that ends gives up its signal stack, and another may by then have
// decided to interrupt it.
TEST(Riscv, AnInterruptThatFindsNoSignalStackIsIgnored) {
  TestDomain domain(kRiscv, {.filter = &kFilter});
  ASSERT_NE(riscv::HostThread::Current(nullptr), nullptr);
  const auto interrupt = [] {
    // The supervisor's only timer is the monitor's.
    const itimerspec soon{.it_value = {0, 1000}};
    ASSERT_EQ(syscall(SYS_timer_settime, 0, 0, &soon, nullptr), 0);
    usleep(100);
  };
  const stack_t none{.ss_flags = SS_DISABLE};
  stack_t earlier{};
  ASSERT_EQ(sigaltstack(&none, &earlier), 0);
  interrupt();
  ASSERT_EQ(sigaltstack(&earlier, nullptr), 0);
  // This one tells the monitor that its timer is no longer set.
  interrupt();
  ExpectEnd(
      domain.Call(kExecute, {{CallForEver(), 0, SYS_getppid}}, kMillisecond),
      DONKY_TIMEOUT, "time");
}

}  // namespace
}  // namespace donky::test

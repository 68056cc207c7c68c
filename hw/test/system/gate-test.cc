// What the gate does by itself, and what a domain cannot make it do.
#include <algorithm>
#include <csignal>

#include "hw/test/system/snippets.h"

// NOLINTNEXTLINE(misc-use-internal-linkage): a snippet names it.
extern "C"
    [[gnu::used, gnu::visibility("hidden")]] volatile uint64_t host_word = 0;

namespace donky::test {
namespace {

using riscv::GateContext;
using riscv::Registers;

TEST(Riscv, TheGateMakesOnlyTheCallsThatThePresentFilterAdmits) {
  TestDomain domain(kRiscv, {.filter = &kFilter});
  TestDomain neighbour(kRiscv);
  const auto ask = [](TestDomain& asker, uint64_t number = SYS_getppid) {
    const uint64_t before = asker.stats().syscalls;
    const int64_t result = asker.Call(kSyscall, {{number}}).result();
    EXPECT_EQ(asker.stats().syscalls, before + 1);
    return result;
  };
  EXPECT_EQ(ask(domain), getppid());
  EXPECT_EQ(ask(neighbour), -EPERM);
  for (const int bit : {1, 8, 16, 32}) {
    EXPECT_EQ(ask(domain, SYS_getppid ^ uint64_t{1} << bit), -EPERM) << bit;
  }

  // A rule with an argument admits nothing.
  const donky_rule other{.number = SYS_fsync};
  const donky_filter by_code{
      &other, 1,
      [](void*, const donky_syscall_request*) { return int64_t{7}; }};
  ASSERT_TRUE(donky_domain_set_filter(domain.id(), &by_code, nullptr));
  EXPECT_EQ(ask(domain), 7);
  EXPECT_EQ(ask(domain, SYS_fsync), -EBADF);
  ASSERT_TRUE(donky_domain_set_filter(domain.id(), &kFilter, nullptr));
  EXPECT_EQ(ask(domain), getppid());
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

TEST(Riscv, NoRegisterOfTheExtensionIsWithinADomainsReach) {
  const uint64_t ways[] = {
      SNIPPET("li t0, 1 << 63; csrs dkru, t0"),
      SNIPPET("csrr t0, utvec; csrw utvec, t0"),
      SNIPPET("csrsi ustatus, 4"),
  };
  for (const uint64_t way : ways) {
    RunInHost(way);
    ExpectEnd(TestDomain(kRiscv).Call(kExecute, {{way}}), DONKY_FAULT,
              "SIGILL");
  }
}

// The controls are the same calls with no check of fetches.
TEST(Riscv, ADomainRunsNoCodeOfTheHostsOrOfANeighbours) {
  TestDomain neighbour(kRiscv);
  const uint64_t theirs =
      MapPages(neighbour.id(), kPageSize, kProtReadWrite | PROT_EXEC);
  // li a0, 7; ret
  neighbour.Call(kWrite, {{theirs, 0x00008067'00700513}}).value();
  neighbour.Call(kSyscall, {{SYS_riscv_flush_icache}}).value();
  const auto hosts = reinterpret_cast<uint64_t>(+[] { return 7L; });
  for (const uint64_t code : {theirs, hosts}) {
    TestDomain domain(kRiscv);
    {
      const UncheckedFetches control;
      EXPECT_EQ(domain.Call(kExecute, {{code}}).value(), 7U);
    }
    ExpectFault(domain.Call(kExecute, {{code}}), DONKY_ACCESS_EXECUTE, code);
  }
}

// Each register points to a forged context, which would go on at a write to the
// host with the host's key. The control is that context, from the host.
TEST(Riscv, AJumpToAnyInstructionOfTheGateGainsNothing) {
  const uint64_t steal =
      SNIPPET("lla t0, host_word; sd t0, 0(t0); li a7, -1; ecall");
  const OpenPages own(2 * kPageSize);
  auto* forged = own.At<GateContext>(kPageSize);
  const auto forge = [&] {
    std::fill_n(own.At<uint64_t>(0), 2 * kPageSize / 8, steal);
    forged->registers.fcsr = 0;
    forged->dkru = riscv::kMonitorBit | kHostKey;
  };

  const UncheckedFetches unchecked;
  const auto* at = reinterpret_cast<const uint16_t*>(riscv::donky_gate_install);
  const auto* end =
      reinterpret_cast<const uint16_t*>(riscv::donky_gate_signal) + 24;
  size_t tried = 0;
  for (; at < end; at += (*at & 3) == 3 ? 2 : 1, ++tried) {
    forge();
    BareContext attacker(AddressOf(at));
    std::fill_n(attacker.registers.integers + 2, 30, AddressOf(forged));
    attacker.registers.integers[1] = attacker.trap_entry = steal;
    const uint64_t why = attacker.Enter().why;
    ASSERT_NE(why, uint64_t{GATE_YIELDED}) << tried;
    ASSERT_EQ(host_word, 0U) << tried;
  }
  EXPECT_GT(tried, 250U);

  forge();
  EXPECT_EQ(
      riscv::Enter(forged, &riscv::HostThread::attached->signal_stack).why,
      uint64_t{GATE_YIELDED});
  EXPECT_NE(host_word, 0U);
  host_word = 0;
}

// The watchdog's signal comes while the gate is answering. The control has no
// signal.
TEST(Riscv, ADomainCannotHideFromItsDeadlineInTheGate) {
  const uint64_t ask_twice =
      SNIPPET(".rept 2; li a7, -2; ecall; .endr; li a7, -1; ecall");
  for (bool signals : {true, false}) {
    BareContext context(ask_twice);
    context.user = &signals;
    context.answerer = [](void* user, uint64_t, uint64_t, uint64_t) {
      if (std::exchange(*static_cast<bool*>(user), false))
        raise(kTimeoutSignal);
      return Answer{};
    };
    if (signals) {
      EXPECT_EQ(context.Enter().why, uint64_t{GATE_INTERRUPTED});
      EXPECT_EQ(context.calls, 1U);
    }
    EXPECT_EQ(context.Enter().why, uint64_t{GATE_YIELDED});
    EXPECT_EQ(context.calls, 2U);
  }
}

TEST(Riscv, ADeadlineEndsASpinInTheGate) {
  TestDomain domain(kRiscv, {.filter = &kFilter});
  const uint64_t spin = SNIPPET("mv a7, a0; 1: .rept 16; ecall; .endr; j 1b");
  ExpectEnd(domain.Call(kExecute, {{spin, SYS_getppid}}, 2 * kMillisecond),
            DONKY_TIMEOUT, "time");
}

// The control is the same forged return, with the serial that is due.
TEST(Riscv, AReturnMustBeFromTheInnermostCall) {
  TestDomain(kRiscv).Call(kForgeMessage, {{DONKY_MESSAGE_RETURN, 0}}).value();
  TestDomain nested(kRiscv);
  nested.host = [&](donky_words* /*words*/) {
    nested.Call(kForgeMessage, {{DONKY_MESSAGE_RETURN, UINT64_MAX}});
  };
  ExpectEnd(nested.Call(kCallHost), DONKY_FAULT, "call it was not in");
}

}  // namespace
}  // namespace donky::test

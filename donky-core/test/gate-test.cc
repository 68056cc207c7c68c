// What crosses the gate, and what a domain cannot make it do.
#include <sys/syscall.h>
#include <xmmintrin.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <csignal>
#include <thread>

#include "donky-core/backends/in-process/host-thread.h"
#include "donky-core/test/actors.h"

extern "C" void set_registers(uint64_t value);

namespace donky::test {
namespace {

BACKEND_SUITE(Gate);
BACKEND_SUITE(InProcessGate, {"keys", "pages"});
BACKEND_SUITE(KeyedGate, {"keys"});

constexpr uint64_t kHostSecret = 0x4057405740574057;

// An FXSAVE area, and then the general registers.
struct alignas(16) Registers : std::array<uint64_t, 64 + 12> {
  void SaveVectors() { asm volatile("fxsave64 %0" : "=m"(*this)); }
  ptrdiff_t Count(uint64_t value) const {
    return std::ranges::count(*this, value);
  }
};

TEST(Registers, AreSeenWithoutAGate) {
  Registers registers{};
  set_registers(kHostSecret);
  registers.SaveVectors();
  EXPECT_EQ(registers.Count(kHostSecret), 16 + 8);
}

TEST_P(Gate, PassesNoRegisterEitherWay) {
  TestDomain domain(GetParam());
  const HeldContext context = domain.Hold();
  Registers in_host{};
  domain.host = [&](donky_words* /*words*/) {
    in_host.SaveVectors();
    set_registers(kHostSecret);
  };
  domain.Call(kRegisters).value();
  Registers in_domain{};
  ASSERT_TRUE(donky_bridge_read(context.get(), &in_domain, sizeof in_domain));
  EXPECT_EQ(in_host.Count(kDomainSecret), 0);
  EXPECT_EQ(in_domain.Count(kHostSecret), 0);
  // A space has registers of its own, which stay as they were.
  if (GetParam() != "spaces") {
    EXPECT_EQ(std::count(in_domain.begin() + 64, in_domain.end(), 0), 12);
  }
}

TEST_P(Gate, PassesNoTraceOfTheHostsLastX87Instruction) {
  constexpr uint64_t kCarryCode = 1U << 24;  // C0, in the status word
  TestDomain domain(GetParam());
  const HeldContext context = domain.Hold();
  Registers in_host{};
  domain.host = [&](donky_words* /*words*/) {
    asm volatile("fildq %0; fldz; fcompp" : : "m"(kHostSecret));
    in_host.SaveVectors();
  };
  domain.Call(kRegisters).value();
  Registers in_domain{};
  ASSERT_TRUE(donky_bridge_read(context.get(), &in_domain, sizeof in_domain));
  EXPECT_EQ(in_host[0] & kCarryCode, kCarryCode);
  EXPECT_EQ(in_domain[0] & kCarryCode, 0U);
  // The instruction's address, where the CPU saves it.
  EXPECT_TRUE(in_domain[1] == 0 || in_domain[1] != in_host[1]);
}

TEST_P(Gate, KeepsEachSidesFloatingPointModes) {
  TestDomain domain(GetParam());
  domain.host = [](donky_words* /*words*/) {
    constexpr uint64_t kDirectionFlag = 1 << 10;
    EXPECT_EQ(__builtin_ia32_readeflags_u64() & kDirectionFlag, 0U);
    EXPECT_EQ(fegetround(), FE_TONEAREST);
    const volatile double ten = 10;
    EXPECT_EQ(1 / ten, 0.1);
  };
  EXPECT_EQ(domain.Call(kDisturbFloats).value(), 1U);
  domain.Call(kCrash, {{kIllegal}});
  EXPECT_EQ(_MM_GET_ROUNDING_MODE(), unsigned{_MM_ROUND_NEAREST});
}

TEST_P(Gate, ChecksReturns) {
  const auto forge = [&](uint64_t kind, uint64_t offset) {
    return TestDomain(GetParam()).Call(kForgeMessage, {{kind, offset}});
  };
  forge(DONKY_MESSAGE_RETURN, 0).value();
  ExpectEnd(forge(DONKY_MESSAGE_RETURN, 1), DONKY_FAULT, "call it was not in");
  ExpectEnd(forge(DONKY_MESSAGE_BOOT, 0), DONKY_FAULT, "not expected");
}

TEST_P(Gate, RefusesAReturnPastAnInnerCall) {
  TestDomain domain(GetParam());
  domain.host = [&](donky_words* /*words*/) {
    ExpectEnd(
        domain.Call(kForgeMessage, {{DONKY_MESSAGE_RETURN, ~uint64_t{0}}}),
        DONKY_FAULT, "call it was not in");
  };
  ExpectEnd(domain.Call(kCallHost), DONKY_FAULT, "call it was not in");
}

TEST_P(InProcessGate, RefusesAnotherThreadsToken) {
  TestDomain(GetParam()).Call(kForgeToken, {{0}}).value();
  // It has the next token. Under keys, it is running in a domain meanwhile.
  std::thread other(
      [] { TestDomain(GetParam()).Call(kSpin, {}, 300 * kMillisecond); });
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  for (const uint64_t offset : {1U, 2U, 1023U}) {
    ExpectEnd(TestDomain(GetParam()).Call(kForgeToken, {{offset}}), DONKY_FAULT,
              "SIGILL");
  }
  other.join();
}

TEST_P(InProcessGate, RefusesTheTokenOfAnotherThreadInTheSameDomain) {
  TestDomain domain(GetParam(), {.max_callers = 2});
  const Shared page;
  const uint64_t address = page.With(domain.id());
  donky_error error{};
  const uint64_t ours = CurrentThread(&error)->token;
  std::atomic<uint64_t> theirs = 0;
  auto other = InBackground([&] {
    theirs = CurrentThread(&error)->token;
    return domain.Call(kSpinOn, {{address}});
  });
  ASSERT_TRUE(Eventually([&] { return page[1] != 0; }));
  ExpectEnd(domain.Call(kForgeToken, {{theirs - ours}}), DONKY_FAULT, "SIGILL");
  ExpectEnd(other.get(), DONKY_FAULT, "SIGILL");
}

TEST_P(KeyedGate, ClosesTheSelectorTheSignalStackAndItsOwnData) {
  TestDomain reader(GetParam());
  donky_error error{};
  const GateThread* thread = CurrentThread(&error);
  const auto selector = reinterpret_cast<uint64_t>(thread->selector);
  EXPECT_EQ(reader.Call(kRead, {{selector}}).value(),
            uint64_t{GATE_SELECTOR_BLOCK});
  stack_t stack{};
  sigaltstack(nullptr, &stack);
  for (const uint64_t address :
       {selector, reinterpret_cast<uint64_t>(stack.ss_sp) + stack.ss_size - 8,
        reinterpret_cast<uint64_t>(thread)}) {
    ExpectFault(TestDomain(GetParam()).Call(kWrite, {{address}}),
                DONKY_ACCESS_WRITE, address);
  }
}

thread_local volatile int handled = 0;
thread_local volatile uintptr_t interrupted_sp = 0;

TEST_P(InProcessGate, RunsHostHandlersWithTheHostsTlsAndSystemCalls) {
  TestDomain domain(GetParam());
  const uint64_t domain_sp = domain.Call(kAddresses).words.word[2];
  struct sigaction action{};
  struct sigaction old{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int /*signal*/, siginfo_t* /*info*/, void* frame) {
    if (getppid() > 0) handled = handled + 1;
    const auto sp = static_cast<uintptr_t>(
        static_cast<ucontext_t*>(frame)->uc_mcontext.gregs[REG_RSP]);
    if (interrupted_sp == 0 || sp < interrupted_sp) interrupted_sp = sp;
  };
  ASSERT_EQ(sigaction(SIGUSR1, &action, &old), 0);

  // Signals land in the domain, in the gate, in the monitor and in traps.
  std::atomic<bool> done = false;
  std::thread sender([&done, target = pthread_self()] {
    while (!done) {
      pthread_kill(target, SIGUSR1);
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  });
  for (handled = 0; handled < 2000;) {
    ASSERT_EQ(domain.Call(kSyscall, {{SYS_getuid}}).result(), -EPERM);
  }
  domain.Call(kClock, {{20}}).value();
  done = true;
  sender.join();
  // Arenas lie below the host's stacks.
  EXPECT_GT(interrupted_sp, domain_sp + kGiB);

  struct sigaction installed{};
  ASSERT_EQ(sigaction(SIGUSR1, &old, &installed), 0);
  EXPECT_EQ(installed.sa_sigaction, action.sa_sigaction);
  EXPECT_EQ(installed.sa_flags, SA_SIGINFO);
}

}  // namespace
}  // namespace donky::test

// A host that exits, forks, runs short or has two monitors, beside domains.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "donky-core/backends/riscv/kernel.h"
#include "hw/test/system/snippets.h"

namespace donky::test {
namespace {

// Does not return. Its status is 7 if the domain could be destroyed at exit.
void ExitFromAHandler() {
  static auto* const domain = new TestDomain(kRiscv);
  static auto* const page = new Shared;
  const uint64_t view = page->With(domain->id());
  atexit([] {
    domain->Destroy();
    _exit(7);
  });
  signal(SIGALRM, [](int /*signal*/) {
    // NOLINTNEXTLINE(bugprone-signal-handler): hosts do so all the same.
    if ((*page)[1] != 0) exit(1);
  });
  const itimerval often{{0, 2000}, {0, 2000}};
  setitimer(ITIMER_REAL, &often, nullptr);
  domain->Call(kSpinOn, {{view}});
  _exit(2);
}

TEST(Host, MayExitFromAHandlerThatInterruptsADomain) {
  // A plain fork would have no watchdog.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(ExitFromAHandler(), testing::ExitedWithCode(7), "");
}

// It would have no watchdog.
TEST(Host, ItsForkIsRefusedDomains) {
  const auto check = [] {
    donky_error error{};
    donky_isolation_check(kRiscv, nullptr, &error);
    fputs(error.message, stderr);
    return error.code;
  };
  ASSERT_EQ(check(), DONKY_OK);
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(_exit(check()), testing::ExitedWithCode(DONKY_UNSUPPORTED),
              "a fork of a process");
  EXPECT_EQ(check(), DONKY_OK);
}

// The delegation stands for that of another copy of the monitor.
TEST(Host, ASecondMonitorIsRefusedOnAThreadThatHasOne) {
  TestDomain domain(kRiscv);
  const uint64_t read_utvec = SNIPPET("csrr a0, utvec");
  std::thread([&] {
    uintptr_t word = 0;
    const auto delegate = [&] {
      return prctl(riscv::kDelegate, &word, abort, 0, 0) == 0 ? 0 : errno;
    };
    ASSERT_EQ(delegate(), 0);
    asm volatile("csrwi utvec, 16");
    donky_error error{};
    EXPECT_FALSE(donky_isolation_check(kRiscv, nullptr, &error));
    EXPECT_EQ(error.code, DONKY_UNSUPPORTED);
    EXPECT_STREQ(error.message,
                 "another copy of Donky runs domains on this thread");
    EXPECT_EQ(domain.Call(kAddresses).error.code, DONKY_UNSUPPORTED);
    EXPECT_EQ(RunInHost(read_utvec), 16U);

    ASSERT_EQ(prctl(riscv::kDelegate, 0, 0, 0, 0), 0);
    domain.AddressOfGlobal();
    EXPECT_EQ(delegate(), EBUSY);
    domain.AddressOfGlobal();
  }).join();
}

// With no room, Linux refuses to replace the domain's pages. The control has
// room, and Linux gives out the lowest free key.
TEST(Host, SurvivesADomainWhosePagesCannotBeReplacedAndKeepsItsKey) {
  const auto key_of = [](TestDomain& domain) {
    domain.AddressOfGlobal();
    return Dkru() & 0x3ff;
  };
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &usual), 0);
  for (const bool has_room : {true, false}) {
    TestDomain first(kRiscv);
    const uint64_t key = key_of(first);
    const rlimit limit{has_room ? usual.rlim_cur : 0, usual.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    first.Destroy();
    ASSERT_EQ(setrlimit(RLIMIT_AS, &usual), 0);
    TestDomain next(kRiscv);
    EXPECT_EQ(key_of(next) == key, has_room);
  }
}

uint64_t LowestOfStack() {
  std::ifstream maps("/proc/self/maps");
  std::string line;
  while (std::getline(maps, line) && !line.ends_with("[stack]")) {
  }
  return std::stoul(line, nullptr, 16);
}

// With no limit on the stack, it could take all the host's free addresses. The
// control is the same load by the host.
TEST(Host, ItsStackDoesNotGrowForADomain) {
  const uint64_t lowest = LowestOfStack();
  const uint64_t below = lowest - kMiB;
  ExpectFault(TestDomain(kRiscv).Call(kRead, {{below}}), DONKY_ACCESS_READ,
              below);
  EXPECT_GT(LowestOfStack(), below);
  RunInHost(SNIPPET("ld a0, 0(a0)"), below);
  EXPECT_EQ(LowestOfStack(), below);
}

}  // namespace
}  // namespace donky::test

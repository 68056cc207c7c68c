// A domain's own signals. None of them is a signal of the host's process.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>
#include <thread>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Signals);

void SetAction(const TestDomain& domain, int signal, Action action) {
  EXPECT_EQ(As(domain.id(), kSetAction, signal, action).value(), 0U);
}

uint64_t Caught(const TestDomain& domain, int signal) {
  return As(domain.id(), kCaught, signal).value();
}

void Send(const TestDomain& domain, int signal) {
  Do(DONKY_HOST, kDomainSignal, domain.id(), signal);
}

TEST_P(Signals, AreHandledBeforeRaiseOrKillReturns) {
  const TestDomain domain(GetParam());
  for (const int signal : {SIGHUP, SIGUSR1, SIGSEGV, SIGSYS, 64}) {
    SetAction(domain, signal, kHandle);
    EXPECT_EQ(As(domain.id(), kRaise, signal, false).value(), 1U);
    EXPECT_EQ(As(domain.id(), kRaise, signal, true).value(), 2U);
  }
}

TEST_P(Signals, WaitWhileTheyAreBlocked) {
  const TestDomain domain(GetParam());
  for (const int signal : {SIGUSR1, SIGUSR2}) {
    SetAction(domain, signal, kHandle);
    EXPECT_EQ(As(domain.id(), kBlock, signal, true).value(), 0U);
  }
  As(domain.id(), kRaise, SIGUSR1).value();
  Send(domain, SIGUSR2);
  Send(domain, SIGUSR2);
  for (const int signal : {SIGUSR1, SIGUSR2}) {
    EXPECT_EQ(Caught(domain, signal), 0U);
    EXPECT_EQ(As(domain.id(), kBlock, signal, false).value(), 1U);
    EXPECT_EQ(Caught(domain, signal), 1U);
  }
}

TEST_P(Signals, WaitForAnIdleDomainsNextCall) {
  const TestDomain domain(GetParam());
  const TestDomain neighbour(GetParam());
  SetAction(domain, SIGUSR1, kHandle);
  SetAction(neighbour, SIGUSR1, kHandle);
  Send(domain, SIGUSR1);
  EXPECT_EQ(Caught(neighbour, SIGUSR1), 0U);
  EXPECT_EQ(As(domain.id(), kAdd, 1, 2).value(), 3U);
  EXPECT_EQ(Caught(domain, SIGUSR1), 1U);
  for (const int signal : {0, 65, -1}) {
    EXPECT_EQ(Try(DONKY_HOST, kDomainSignal, domain.id(), signal),
              DONKY_INVALID);
  }
}

TEST_P(Signals, InterruptASpinningContextAndLeaveItsRegisters) {
  TestDomain domain(GetParam());
  SetAction(domain, SIGUSR1, kHandle);
  // Signals that are pending together count as one, and the last may come after
  // the spin. So it takes two to show that one came during it.
  EXPECT_TRUE(Eventually([&] {
    const uint64_t before = Caught(domain, SIGUSR1);
    Spinner spinner(domain, kSpinInRegisters);
    for (int i = 0; i < 20; ++i, usleep(500)) {
      Send(domain, SIGUSR1);
      EXPECT_TRUE(spinner.Advances());
    }
    EXPECT_EQ(spinner.Stop().value(), 0U);
    return Caught(domain, SIGUSR1) >= before + 2;
  }));
}

TEST_P(Signals, CanLandAnywhereInACallOrASystemCall) {
  TestDomain domain(GetParam());
  SetAction(domain, SIGUSR1, kHandle);
  domain.host = [](donky_words* words) { words->word[5]++; };
  std::atomic<bool> done = false;
  std::thread sender([&] {
    for (; !done; usleep(100)) Send(domain, SIGUSR1);
  });
  for (uint64_t i = 0; !HasFailure() && Caught(domain, SIGUSR1) < 500; ++i) {
    EXPECT_EQ(As(domain.id(), kCallHost, 0, 0, 0, 0, 0, i).words.word[5],
              i + 1);
    EXPECT_EQ(As(domain.id(), kSyscall, SYS_getppid).result(), -EPERM);
    EXPECT_EQ(Try(domain.id(), kKeyFree, kNobody), DONKY_DENIED);
  }
  done = true;
  sender.join();
}

TEST_P(Signals, CutASleepShort) {
  TestDomain domain(GetParam());
  SetAction(domain, SIGUSR1, kHandle);
  auto sleeper =
      InBackground([&] { return domain.Call(kSleep, {{1'000'000}}); });
  EXPECT_TRUE(Eventually([&] {
    Send(domain, SIGUSR1);
    return IsDone(sleeper);
  }));
  EXPECT_EQ(sleeper.get().result(), EINTR);
}

TEST_P(Signals, GoToAContextThatDoesNotBlockThem) {
  TestDomain domain(GetParam(), {.memory_limit = 32 * kMiB, .max_threads = 1});
  SetAction(domain, SIGUSR1, kHandle);
  const uint64_t thread =
      Do(domain.id(), kStartThread, kSpinUntilCaught, SIGUSR1);
  As(domain.id(), kBlock, SIGUSR1, true).value();
  const uint64_t own_id = As(domain.id(), kSyscall, SYS_gettid).value();
  As(domain.id(), kRaise, SIGUSR1, true).value();
  As(domain.id(), kJoinThread, thread).value();
  const uint64_t catcher = As(domain.id(), kCaught, SIGUSR1).words.word[1];
  EXPECT_NE(catcher, own_id);
  EXPECT_NE(catcher, 0U);
}

TEST_P(Signals, HaveTheirDefaultActions) {
  TestDomain domain(GetParam());
  SetAction(domain, SIGTERM, kIgnore);
  for (const int signal : {SIGCHLD, SIGURG, SIGWINCH, SIGCONT, SIGTERM}) {
    Send(domain, signal);
    EXPECT_EQ(As(domain.id(), kRaise, signal).value(), 0U);
  }
  SetAction(domain, SIGTERM, kHandleOnce);
  EXPECT_EQ(As(domain.id(), kRaise, SIGTERM).value(), 1U);
  ExpectEnd(As(domain.id(), kRaise, SIGTERM), DONKY_FAULT, "SIGTERM");

  TestDomain busy(GetParam());
  Spinner spinner(busy);
  Send(busy, SIGUSR1);
  ExpectEnd(spinner.Wait(), DONKY_FAULT, "SIGUSR1");
}

TEST_P(Signals, CannotHoldOffSigkill) {
  TestDomain domain(GetParam());
  EXPECT_EQ(As(domain.id(), kSetAction, SIGKILL, kHandle).result(), EINVAL);
  As(domain.id(), kBlock, SIGKILL, true).value();
  As(domain.id(), kForgeSyscall, DONKY_SYSCALL_CATCH, SIGKILL, true).value();
  As(domain.id(), kForgeSyscall, DONKY_SYSCALL_MASK, 0, ~uint64_t{0}).value();
  Spinner spinner(domain);
  Send(domain, SIGKILL);
  ExpectEnd(spinner.Wait(), DONKY_FAULT, "SIGKILL");
}

TEST_P(Signals, LetADomainMendItsOwnFault) {
  TestDomain domain(GetParam());
  SetAction(domain, SIGSEGV, kHandleByOpening);
  const uint64_t address = MapPages(domain.id(), kPageSize, PROT_NONE) + 8;
  domain.Call(kWrite, {{address, 7}}).value();
  EXPECT_EQ(domain.Call(kRead, {{address}}).value(), 7U);
  const Reply caught = As(domain.id(), kCaught, SIGSEGV);
  EXPECT_EQ(caught.value(), 1U);
  EXPECT_EQ(caught.words.word[2], address);
}

TEST_P(Signals, DoNotLetItSurviveAFaultThatItBlocksIgnoresOrRepeats) {
  for (const Action action : {kHandle, kIgnore, kHandleByCrashing}) {
    TestDomain domain(GetParam());
    SetAction(domain, SIGSEGV, action);
    As(domain.id(), kBlock, SIGSEGV, action == kHandle).value();
    ExpectFault(domain.Call(kWrite, {{8}}), DONKY_ACCESS_WRITE, 8);
  }
}

TEST_P(Signals, DoNotOutlastADeadline) {
  for (const Action action : {kHandle, kHandleForEver}) {
    TestDomain domain(GetParam());
    SetAction(domain, SIGSEGV, action);
    ExpectEnd(domain.Call(kRead, {{8}}, 50 * kMillisecond), DONKY_TIMEOUT,
              "time");
  }
}

}  // namespace
}  // namespace donky::test

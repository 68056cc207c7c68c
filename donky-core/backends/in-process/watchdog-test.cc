// The watchdog with no gate: each thread stands for a domain by sleeping until
// it is signalled.
#include "donky-core/backends/in-process/watchdog.h"

#include <gtest/gtest.h>

#include <array>
#include <csignal>
#include <thread>

namespace donky {
namespace {

class WatchedThread : Immovable {
 public:
  WatchedThread() {
    sigemptyset(&timeout_);
    sigaddset(&timeout_, kTimeoutSignal);
    pthread_sigmask(SIG_BLOCK, &timeout_, nullptr);
    Watch(&state);
  }
  ~WatchedThread() { Unwatch(&state); }

  // As the signal handler does, it ignores a signal that is not yet due.
  bool RunUntilInterrupted(Nanos deadline) {
    SetDeadline(&state, deadline);
    const timespec guard{60};
    bool signalled = false;
    do {
      signalled = sigtimedwait(&timeout_, nullptr, &guard) == kTimeoutSignal;
    } while (signalled && Now() < state);
    state = kNever;
    return signalled;
  }

  Deadline state = kNever;

 private:
  sigset_t timeout_{};
};

// Threads come and go, and set deadlines before and after the next scan.
TEST(Watchdog, MissesNoDeadline) {
  ASSERT_TRUE(StartWatchdog(nullptr));
  for (int round = 0; round < 5; ++round) {
    std::array<std::thread, 4> threads;
    for (Nanos step = 0; std::thread& thread : threads) {
      thread = std::thread([step = step += 30'000] {
        WatchedThread self;
        for (int run = 0; run < 20; ++run) {
          ASSERT_TRUE(self.RunUntilInterrupted(Now() + run % 4 * step));
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
  }
}

TEST(Watchdog, InterruptsARunThatHasNoDeadline) {
  ASSERT_TRUE(StartWatchdog(nullptr));
  std::thread([] {
    WatchedThread self;
    InterruptNow(&self.state);
    EXPECT_EQ(self.state, kNever);
    std::atomic<bool> done = false;
    std::thread other([&] {
      for (; !done; usleep(10)) InterruptNow(&self.state);
    });
    for (int run = 0; run < 50; ++run)
      EXPECT_TRUE(self.RunUntilInterrupted(kNever));
    done = true;
    other.join();
  }).join();
}

}  // namespace
}  // namespace donky

// The policy in simulated time, driven as KeyCache drives it.
#include "donky-core/backends/in-process/key-policy.h"

#include <gtest/gtest.h>

#include <array>
#include <deque>
#include <random>

namespace donky {
namespace {

using State = KeyPolicy::State;

constexpr Nanos kStep = kMillisecond / 10;
constexpr Nanos kSlice = KeyPolicy::kTimeSlice;

// A domain with one thread, which makes calls with an absence after each.
struct Caller : KeyPolicy::Entry {
  Nanos call = kNever;
  Nanos absence = 0;
  int calls_left = 1;

  bool waits = false;
  Nanos away_until = 0;
  Nanos in_this_call = 0;
  Nanos waiting_since = 0;
  Nanos longest_wait = 0;
  Nanos ran = 0;
  int evictions = 0;
};

class Simulation {
 public:
  explicit Simulation(size_t slots) : slots_(slots) {}

  Caller& Add(Nanos call = kNever, Nanos absence = 0, int calls = INT32_MAX) {
    Caller& caller = callers.emplace_back();
    caller.call = call;
    caller.absence = absence;
    caller.calls_left = calls;
    return caller;
  }

  void AddSpinners(size_t count) {
    while (count-- != 0) Add();
  }

  void Run(Nanos duration) {
    for (const Nanos end = now_ + duration; now_ < end;) Step();
  }

  // Returns how long it took.
  Nanos Finish(const Caller& caller) {
    const Nanos start = now_;
    while (caller.calls_left != 0 && now_ < start + 10 * kSecond) Step();
    return now_ - start;
  }

  std::deque<Caller> callers;

 private:
  void Step() {
    policy_.Advance(now_ += kStep);
    for (Caller& caller : callers) Step(&caller);
    while (auto* next = static_cast<Caller*>(policy_.Next())) {
      if (next->resident() || policy_.holders().size() < slots_) {
        policy_.Admit(next);
        next->waits = false;
        continue;
      }
      auto* victim = static_cast<Caller*>(policy_.Victim());
      if (victim == nullptr) break;
      ASSERT_TRUE(victim->resident());
      const bool idle = victim->users == 0;
      policy_.SetState(victim, idle ? State::kStashed : State::kLeaving);
      if (!idle) break;
      victim->evictions++;
    }
  }

  void Step(Caller* caller) {
    if (caller->users != 0) {
      caller->ran += kStep;
      const bool returns = (caller->in_this_call += kStep) >= caller->call;
      if (returns || caller->state == State::kLeaving) policy_.Leave(caller);
      if (returns) {
        caller->in_this_call = 0;
        caller->calls_left--;
        caller->away_until = now_ + caller->absence;
      }
    } else if (caller->waits) {
      caller->longest_wait =
          std::max(caller->longest_wait, now_ - caller->waiting_since);
    } else if (caller->calls_left != 0 && now_ >= caller->away_until) {
      caller->waits = true;
      caller->waiting_since = now_;
      caller->last_used = static_cast<uint64_t>(now_);
      policy_.Enqueue(caller);
    }
  }

  const size_t slots_;
  KeyPolicy policy_{SIZE_MAX};
  Nanos now_ = kSecond;
};

// The parameter is the number of slots.
class KeyShares : public testing::TestWithParam<size_t> {};
INSTANTIATE_TEST_SUITE_P(, KeyShares, testing::Values(1, 7));

TEST_P(KeyShares, AreEqualAmongSpinnersAndComeInWholeSlices) {
  Simulation simulation(GetParam());
  simulation.AddSpinners(12);
  simulation.Run(1200 * kMillisecond);
  const Nanos share = static_cast<Nanos>(GetParam()) * 100 * kMillisecond;
  for (const Caller& spinner : simulation.callers) {
    EXPECT_LE(std::abs(spinner.ran - share), 3 * kSlice);
    EXPECT_LE(spinner.evictions, spinner.ran / kSlice + 1);
  }
}

TEST_P(KeyShares, LetAQuietDomainMakeShortCallsBesideSpinners) {
  Simulation simulation(GetParam());
  simulation.AddSpinners(12);
  simulation.Run(kSecond);
  const Caller& quiet = simulation.Add(kStep, kStep, 100);
  // Alone it would take 20 ms. A turn at the back of the queue takes 120.
  EXPECT_LE(simulation.Finish(quiet), 20 * kMillisecond + 2 * kSlice);
  EXPECT_LE(quiet.longest_wait, kSlice);
  EXPECT_LE(quiet.evictions, 1);
}

// Beside spinners, the host's own thread waits for a core.
TEST(KeyPolicy, LetsAQuietDomainKeepItsSlotWhileASlowHostAnswers) {
  Simulation simulation(7);
  simulation.AddSpinners(12);
  simulation.Run(kSecond);
  const Caller& quiet = simulation.Add(kStep, 8 * kMillisecond, 100);
  EXPECT_LE(simulation.Finish(quiet), 810 * kMillisecond + 2 * kSlice);
  EXPECT_EQ(quiet.evictions, 0);
}

TEST(KeyPolicy, PassesTheOldestWaiterOverOnceHoweverLongThatTakes) {
  KeyPolicy policy(SIZE_MAX);
  KeyPolicy::Entry oldest{.charge = kSlice};
  std::array<KeyPolicy::Entry, 2> quiet;
  policy.Enqueue(&oldest);
  for (KeyPolicy::Entry& entry : quiet) policy.Enqueue(&entry);
  policy.Advance(kSecond);
  ASSERT_EQ(policy.Next(), quiet.data());
  policy.Admit(quiet.data());
  EXPECT_EQ(policy.Next(), &oldest);
}

TEST_P(KeyShares, AreNoLargerForADomainThatKeepsLeaving) {
  Simulation simulation(GetParam());
  simulation.AddSpinners(12);
  const Caller& restless = simulation.Add(5 * kStep, kStep);
  simulation.Run(1300 * kMillisecond);
  const Nanos share = static_cast<Nanos>(GetParam()) * 100 * kMillisecond;
  EXPECT_LE(restless.ran, share + 2 * kSlice);
  EXPECT_GE(restless.ran, share / 2);
  // It makes ten calls in half a slice.
  EXPECT_LE(restless.evictions, restless.ran / restless.call / 4);
}

TEST_P(KeyShares, AreNotSavedUpWhileADomainIsIdle) {
  Simulation simulation(GetParam());
  simulation.AddSpinners(GetParam() + 1);
  simulation.Run(kSecond);
  const Caller& late = simulation.Add();
  simulation.Run(kSecond);
  const auto slots = static_cast<Nanos>(GetParam());
  EXPECT_LE(late.ran,
            kSecond * slots / (slots + 2) + KeyPolicy::kMaxCredit + 2 * kSlice);
}

TEST_P(KeyShares, ReachASpinnerAmongEndlessNewDomains) {
  Simulation simulation(GetParam());
  const Caller& spinner = simulation.Add();
  simulation.Run(100 * kMillisecond);
  const Nanos before = spinner.ran;
  for (int round = 0; round < 40; ++round) {
    for (size_t i = 0; i <= GetParam(); ++i) simulation.Add(kSlice, 0, 1);
    simulation.Run(kSlice);
  }
  EXPECT_GE(spinner.ran - before, 3 * kSlice);
}

// Each waiter ahead of a domain can delay it by kMaxDelay, and by a slice that
// is safe from preemption.
TEST(KeyPolicy, BoundsEveryWaitInAnyMixOfCallers) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const auto up_to = [&](unsigned steps) {
      return kStep * static_cast<Nanos>(1 + random() % steps);
    };
    Simulation simulation(1 + random() % 4);
    const size_t count = 2 + random() % 8;
    for (size_t i = 0; i < count; ++i) {
      const std::array calls{kNever, up_to(3), up_to(200)};
      const std::array absences{Nanos{0}, up_to(20), up_to(500)};
      Caller& caller =
          simulation.Add(calls[random() % 3], absences[random() % 3]);
      caller.pinned = random() % 5 == 0;
    }
    simulation.Run(800 * kMillisecond);
    for (const Caller& caller : simulation.callers) {
      EXPECT_LE(caller.longest_wait,
                static_cast<Nanos>(count) * (KeyPolicy::kMaxDelay + kSlice))
          << "with seed " << seed;
    }
  }
}

}  // namespace
}  // namespace donky

#include "donky-core/monitor/waits.h"

#include <gtest/gtest.h>

namespace donky {
namespace {

using Contexts = std::atomic<size_t>;

TEST(Waits, RefuseOnlyTheWaitThatClosesACycle) {
  const Contexts a = 1, b = 1, c = 1;
  const Waits::Waiter first{&b, {&a}}, second{&c, {&b}}, third{&a, {&c}};
  const Waits::Waiter idle{&a, {}};
  Waits waits;
  EXPECT_TRUE(waits.Begin(&first));
  EXPECT_TRUE(waits.Begin(&second));
  EXPECT_TRUE(waits.Begin(&idle));
  EXPECT_FALSE(waits.Begin(&third));
  // The refusal left nothing behind, and the end of a wait opens the cycle.
  waits.End(&first);
  EXPECT_TRUE(waits.Begin(&first));
  waits.End(&second);
  EXPECT_TRUE(waits.Begin(&third));
}

TEST(Waits, CountOnAContextThatSomeoneElseHolds) {
  const Contexts one = 1, two = 2;
  const Waits::Waiter across{&two, {&one}};
  const Waits::Waiter back{&one, {&two}}, also_back{&one, {&two}};
  Waits waits;
  EXPECT_TRUE(waits.Begin(&across));
  EXPECT_TRUE(waits.Begin(&back));
  EXPECT_FALSE(waits.Begin(&also_back));
}

TEST(Waits, SeeEveryContextThatAThreadHolds) {
  const Contexts a = 1, b = 1, c = 1;
  const Waits::Waiter nested{&c, {&a, &b}}, other{&a, {&c}};
  Waits waits;
  EXPECT_TRUE(waits.Begin(&nested));
  EXPECT_FALSE(waits.Begin(&other));
}

}  // namespace
}  // namespace donky

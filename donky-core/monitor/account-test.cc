#include "donky-core/monitor/account.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace donky {
namespace {

TEST(Account, GivesSharesUpToItsLimit) {
  const auto account = std::make_shared<Account>(10);
  Reservation first(account);
  Reservation second(account);
  EXPECT_TRUE(first.Resize(7));
  EXPECT_FALSE(second.Resize(4));
  EXPECT_TRUE(second.Resize(3));
  EXPECT_FALSE(second.Resize(SIZE_MAX));
  EXPECT_EQ(second.amount(), 3U);
  EXPECT_TRUE(first.Resize(1));
  EXPECT_EQ(account->used(), 4U);
  EXPECT_EQ(account->peak(), 10U);
  EXPECT_TRUE(Reservation().Resize(SIZE_MAX));
}

TEST(Account, GivesNothingMoreWhileItIsOverdrawn) {
  const auto account = std::make_shared<Account>(10);
  Reservation first(account);
  Reservation second(account);
  EXPECT_TRUE(first.Resize(12, true));
  EXPECT_FALSE(second.Resize(1));
  EXPECT_TRUE(first.Resize(9));
  EXPECT_TRUE(second.Resize(1));
}

TEST(Account, GetsEachShareBackOnce) {
  const auto account = std::make_shared<Account>(10);
  Reservation kept(account);
  ASSERT_TRUE(kept.Resize(1));
  {
    Reservation moved(account);
    ASSERT_TRUE(moved.Resize(5));
    kept = Reservation(std::move(moved));
  }
  EXPECT_EQ(account->used(), 5U);
  kept = {};
  EXPECT_EQ(account->used(), 0U);
}

TEST(Account, IsNeverOverdrawnByThreads) {
  const auto account = std::make_shared<Account>(10);
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&account] {
      Reservation reservation(account);
      for (size_t i = 0; i < 20'000; ++i) reservation.Resize(i % 11);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(account->used(), 0U);
  EXPECT_EQ(account->peak(), 10U);
}

}  // namespace
}  // namespace donky

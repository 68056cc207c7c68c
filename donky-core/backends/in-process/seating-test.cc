#include "donky-core/backends/in-process/seating.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <random>
#include <thread>

namespace donky {
namespace {

class FakeSeats final : public Seating::Seats {
 public:
  explicit FakeSeats(size_t count) : taken_(count) {}

  std::optional<int> Open(std::optional<int> preferred) override {
    if (preferred && Take(static_cast<size_t>(*preferred))) return preferred;
    for (size_t seat = 0; seat < taken_.size(); ++seat) {
      if (Take(seat)) return seat;
    }
    return std::nullopt;
  }

  void Close(int seat) override { taken_[static_cast<size_t>(seat)] = false; }

 private:
  bool Take(size_t seat) {
    if (taken_[seat]) return false;
    taken_[seat] = true;
    return true;
  }

  std::vector<bool> taken_;
};

class FakeGuest final : public Seating::Guest {
 public:
  explicit FakeGuest(size_t weight = 1) : Guest(weight) {}

  void Stash() override { stashes++; }
  void Preempt() override { preempted = true; }

  int stashes = 0;
  std::atomic<bool> preempted = false;
};

bool Use(Seating* seating, FakeGuest* guest) {
  Nanos waited = 0;
  if (!seating->Acquire(guest, &waited)) return false;
  seating->Release(guest);
  return true;
}

TEST(Seating, EvictsTheLeastRecentlyUsed) {
  FakeSeats seats(2);
  Seating seating(&seats, 100);
  FakeGuest a;
  FakeGuest b;
  FakeGuest c;
  for (FakeGuest* guest : {&a, &b, &a, &c}) ASSERT_TRUE(Use(&seating, guest));
  EXPECT_EQ(a.stashes, 0);
  EXPECT_EQ(b.stashes, 1);
  EXPECT_EQ(b.evictions, 1U);
}

TEST(Seating, EvictsAPinnedGuestOnlyIfAllArePinned) {
  FakeSeats seats(2);
  Seating seating(&seats, 100);
  FakeGuest a;
  FakeGuest b;
  FakeGuest c;
  a.pinned = true;
  for (FakeGuest* guest : {&a, &b, &c}) Use(&seating, guest);
  EXPECT_EQ(a.stashes, 0);
  EXPECT_EQ(b.stashes, 1);
  c.pinned = true;
  EXPECT_TRUE(Use(&seating, &b));
  EXPECT_EQ(a.stashes, 1);
}

TEST(Seating, GivesBackTheLastSeatIfItsHolderIsOld) {
  FakeSeats seats(4);
  Seating seating(&seats, 100);
  std::array<FakeGuest, 4> others;
  FakeGuest returning;
  Use(&seating, &others[0]);
  Use(&seating, &returning);
  const int seat = returning.seat();
  seating.Remove(&returning);
  for (size_t i = 1; i < others.size(); ++i) Use(&seating, &others[i]);
  Use(&seating, &returning);
  EXPECT_EQ(returning.seat(), seat);
  EXPECT_EQ(others[0].stashes, 0);
  EXPECT_EQ(others[1].stashes, 1);
}

TEST(Seating, LeavesTheLastSeatToAHolderThatIsInUse) {
  FakeSeats seats(4);
  Seating seating(&seats, 100);
  std::array<FakeGuest, 4> others;
  FakeGuest returning;
  Use(&seating, &returning);
  seating.Remove(&returning);
  for (FakeGuest& other : others) Use(&seating, &other);
  Use(&seating, &others[0]);
  Use(&seating, &returning);
  EXPECT_EQ(others[0].stashes, 0);
  EXPECT_EQ(others[1].stashes, 1);
}

TEST(Seating, EvictsToStayWithinItsWeight) {
  FakeSeats seats(8);
  Seating seating(&seats, 100);
  FakeGuest light(40);
  FakeGuest medium(60);
  FakeGuest heavy(200);
  Use(&seating, &light);
  Use(&seating, &medium);
  EXPECT_EQ(light.stashes + medium.stashes, 0);
  EXPECT_TRUE(Use(&seating, &heavy));
  EXPECT_EQ(light.stashes + medium.stashes, 2);
}

TEST(Seating, StashesASealedGuestWhenItIsNoLongerBusy) {
  FakeSeats seats(1);
  Seating seating(&seats, 100);
  FakeGuest guest;
  guest.sealed = true;
  Nanos waited = 0;
  ASSERT_TRUE(seating.Acquire(&guest, &waited));
  Use(&seating, &guest);
  EXPECT_EQ(guest.stashes, 0);
  seating.Release(&guest);
  EXPECT_EQ(guest.stashes, 1);
  EXPECT_FALSE(seating.Hold(&guest));
}

TEST(Seating, PreemptsABusyGuestForOneThatWaits) {
  FakeSeats seats(1);
  Seating seating(&seats, 100);
  FakeGuest busy;
  FakeGuest waiting;
  Nanos unused = 0;
  ASSERT_TRUE(seating.Acquire(&busy, &unused));
  Nanos waited = 0;
  std::thread waiter([&] { EXPECT_TRUE(seating.Acquire(&waiting, &waited)); });
  while (!busy.preempted) std::this_thread::yield();
  EXPECT_EQ(busy.stashes, 0);
  seating.Release(&busy);
  waiter.join();
  EXPECT_EQ(busy.stashes, 1);
  EXPECT_GE(waited, Seating::kTimeSlice);
}

TEST(Seating, FailsWhenThereAreNoSeats) {
  FakeSeats seats(0);
  Seating seating(&seats, 100);
  FakeGuest guest;
  EXPECT_FALSE(Use(&seating, &guest));
}

TEST(Seating, NeverGivesTwoBusyGuestsOneSeat) {
  FakeSeats seats(3);
  Seating seating(&seats, 100);
  std::array<std::atomic<int>, 3> sitters{};
  std::vector<std::thread> threads;
  threads.reserve(8);
  for (unsigned seed = 0; seed < 8; ++seed) {
    threads.emplace_back([&, seed] {
      std::mt19937 random(seed);
      std::array<FakeGuest, 3> guests;
      for (int step = 0; step < 300; ++step) {
        FakeGuest* guest = &guests[random() % guests.size()];
        Nanos waited = 0;
        EXPECT_TRUE(seating.Acquire(guest, &waited));
        std::atomic<int>& count = sitters[static_cast<size_t>(guest->seat())];
        EXPECT_EQ(++count, 1);
        std::this_thread::sleep_for(std::chrono::microseconds(1));
        --count;
        seating.Release(guest);
        if (random() % 8 == 0) seating.Remove(guest);
      }
      for (FakeGuest& guest : guests) seating.Remove(&guest);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace donky

#include "donky-core/backends/in-process/seating.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <random>
#include <thread>

namespace donky {
namespace {

using Result = Seating::Result;

class FakeSeats final : public Seating::Seats {
 public:
  explicit FakeSeats(size_t count) : taken_(count) {}

  std::optional<int> Open() override {
    for (size_t seat = 0; seat < taken_.size(); ++seat) {
      if (taken_[seat]) continue;
      taken_[seat] = true;
      return seat;
    }
    return std::nullopt;
  }

  void Close(int seat, Range arena) override {
    taken_[static_cast<size_t>(seat)] = false;
    stashed.push_back(arena.begin);
  }

  std::vector<uintptr_t> stashed;

 private:
  std::vector<bool> taken_;
};

Result Use(Seating* seating, Seating::Guest* guest) {
  Nanos waited = 0;
  const Result result = seating->Acquire(guest, &waited);
  seating->Release(guest);
  return result;
}

TEST(Seating, EvictsTheLeastRecentlyUsed) {
  FakeSeats seats(2);
  Seating seating(&seats, 100);
  Seating::Guest a{{1}};
  Seating::Guest b{{2}};
  Seating::Guest c{{3}};
  EXPECT_EQ(Use(&seating, &a), Result::kNewlySeated);
  EXPECT_EQ(Use(&seating, &b), Result::kNewlySeated);
  EXPECT_EQ(Use(&seating, &a), Result::kStillSeated);
  EXPECT_EQ(Use(&seating, &c), Result::kNewlySeated);
  EXPECT_EQ(seats.stashed, std::vector<uintptr_t>{2});
}

TEST(Seating, EvictsToStayWithinItsWeight) {
  FakeSeats seats(8);
  Seating seating(&seats, 100);
  Seating::Guest light{{1}, 40};
  Seating::Guest medium{{2}, 60};
  Seating::Guest heavy{{3}, 200};
  Use(&seating, &light);
  Use(&seating, &medium);
  EXPECT_TRUE(seats.stashed.empty());
  EXPECT_EQ(Use(&seating, &heavy), Result::kNewlySeated);
  EXPECT_EQ(seats.stashed, (std::vector<uintptr_t>{1, 2}));
}

TEST(Seating, FailsWhenThereAreNoSeats) {
  FakeSeats seats(0);
  Seating seating(&seats, 100);
  Seating::Guest guest;
  EXPECT_EQ(Use(&seating, &guest), Result::kNoSeatExists);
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
      std::array<Seating::Guest, 3> guests;
      for (int step = 0; step < 300; ++step) {
        Seating::Guest* guest = &guests[random() % guests.size()];
        Nanos waited = 0;
        EXPECT_NE(seating.Acquire(guest, &waited), Result::kNoSeatExists);
        std::atomic<int>& count = sitters[static_cast<size_t>(guest->seat)];
        EXPECT_EQ(++count, 1);
        std::this_thread::sleep_for(std::chrono::microseconds(1));
        --count;
        seating.Release(guest);
        if (random() % 8 == 0) seating.Remove(guest);
      }
      for (Seating::Guest& guest : guests) seating.Remove(&guest);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace donky

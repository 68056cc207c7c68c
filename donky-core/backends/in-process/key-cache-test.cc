#include "donky-core/backends/in-process/key-cache.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <functional>
#include <future>
#include <random>
#include <thread>

namespace donky {
namespace {

// The kernel's keys, each with its holder.
class FakeKeys {
 public:
  explicit FakeKeys(size_t count) : holders_(count) {}

  bool Take(const void* holder, int count) {
    const Lock lock(mutex_);
    if (std::ranges::count(holders_, nullptr) < count) return false;
    while (count-- != 0) *std::ranges::find(holders_, nullptr) = holder;
    return true;
  }

  void Free(const void* holder) {
    const Lock lock(mutex_);
    std::ranges::replace(holders_, holder, nullptr);
  }

 private:
  Mutex mutex_;
  std::vector<const void*> holders_ GUARDED_BY(mutex_);
};

class FakeClient final : public KeyCache::Client {
 public:
  explicit FakeClient(FakeKeys* keys, size_t weight = 1, int key_count = 1)
      : Client(weight), keys_(keys), key_count_(key_count) {}

  bool TakeKeys() override {
    EXPECT_FALSE(has_keys);
    return has_keys = keys_->Take(this, key_count_);
  }
  void Stash() override {
    EXPECT_TRUE(std::exchange(has_keys, false));
    EXPECT_EQ(threads, 0);
    stashes++;
    on_stash();
    keys_->Free(this);
  }
  void Preempt() override { preempted = true; }

  std::function<void()> on_stash = [] {};
  // Not atomic, so that ThreadSanitizer checks that the cache orders their use.
  bool has_keys = false;
  int stashes = 0;
  std::atomic<int> threads = 0;
  std::atomic<bool> preempted = false;

 private:
  FakeKeys* keys_;
  int key_count_;
};

bool Use(KeyCache* cache, FakeClient* client) {
  Nanos waited = 0;
  if (!cache->Enter(client, &waited)) return false;
  cache->Leave(client);
  return true;
}

TEST(KeyCache, EvictsTheLeastRecentlyUsed) {
  FakeKeys keys(2);
  KeyCache cache(100);
  FakeClient a(&keys);
  FakeClient b(&keys);
  FakeClient c(&keys);
  for (FakeClient* client : {&a, &b, &a, &c}) ASSERT_TRUE(Use(&cache, client));
  EXPECT_EQ(a.stashes, 0);
  EXPECT_EQ(b.stashes, 1);
  EXPECT_EQ(b.evictions, 1U);
}

TEST(KeyCache, EvictsAPinnedClientOnlyIfAllArePinned) {
  FakeKeys keys(2);
  KeyCache cache(100);
  FakeClient a(&keys);
  FakeClient b(&keys);
  FakeClient c(&keys);
  a.pinned = true;
  for (FakeClient* client : {&a, &b, &c}) Use(&cache, client);
  EXPECT_EQ(a.stashes, 0);
  EXPECT_EQ(b.stashes, 1);
  c.pinned = true;
  EXPECT_TRUE(Use(&cache, &b));
  EXPECT_EQ(a.stashes, 1);
}

TEST(KeyCache, EvictsToStayWithinItsWeight) {
  FakeKeys keys(8);
  KeyCache cache(100);
  FakeClient light(&keys, 40);
  FakeClient medium(&keys, 60);
  FakeClient heavy(&keys, 200);
  Use(&cache, &light);
  Use(&cache, &medium);
  EXPECT_EQ(light.stashes + medium.stashes, 0);
  EXPECT_TRUE(Use(&cache, &heavy));
  EXPECT_EQ(light.stashes + medium.stashes, 2);
}

TEST(KeyCache, MakesAClientThatOutgrowsItsRoomWaitForMore) {
  FakeKeys keys(8);
  KeyCache cache(100);
  FakeClient idle(&keys, 40);
  FakeClient growing(&keys, 40);
  Use(&cache, &idle);
  Nanos waited = 0;
  ASSERT_TRUE(cache.Enter(&growing, &waited));
  cache.Reweigh(&growing, 60);
  EXPECT_FALSE(growing.preempted);
  cache.Reweigh(&growing, 61);
  EXPECT_TRUE(growing.preempted);
  cache.Leave(&growing);
  EXPECT_EQ(growing.stashes, 1);
  EXPECT_EQ(idle.stashes, 0);
  EXPECT_TRUE(Use(&cache, &growing));
  EXPECT_EQ(idle.stashes, 1);
}

TEST(KeyCache, StashesASealedClientWhenItIsNoLongerBusy) {
  FakeKeys keys(1);
  KeyCache cache(100);
  FakeClient client(&keys);
  cache.Seal(&client);
  Nanos waited = 0;
  ASSERT_TRUE(cache.Enter(&client, &waited));
  Use(&cache, &client);
  EXPECT_EQ(client.stashes, 0);
  cache.Leave(&client);
  EXPECT_EQ(client.stashes, 1);
  EXPECT_FALSE(cache.EnterIfResident(&client));
}

TEST(KeyCache, PreemptsABusyClientForOneThatWaits) {
  FakeKeys keys(1);
  KeyCache cache(100);
  FakeClient busy(&keys);
  FakeClient waiting(&keys);
  Nanos unused = 0;
  ASSERT_TRUE(cache.Enter(&busy, &unused));
  Nanos waited = 0;
  std::thread waiter([&] { EXPECT_TRUE(cache.Enter(&waiting, &waited)); });
  while (!busy.preempted) std::this_thread::yield();
  EXPECT_EQ(busy.stashes, 0);
  cache.Leave(&busy);
  waiter.join();
  EXPECT_EQ(busy.stashes, 1);
  EXPECT_GT(waited, 0);
}

TEST(KeyCache, FailsWhenThereAreNoSlots) {
  FakeKeys keys(0);
  KeyCache cache(100);
  FakeClient client(&keys);
  EXPECT_FALSE(Use(&cache, &client));
}

TEST(KeyCache, LetsOtherClientsInAndOutDuringAnEviction) {
  FakeKeys keys(2);
  KeyCache cache(100);
  FakeClient victim(&keys);
  FakeClient resident(&keys);
  FakeClient newcomer(&keys);
  Use(&cache, &victim);
  Use(&cache, &resident);
  std::future<bool> used;
  victim.on_stash = [&] {
    used = std::async(std::launch::async, [&] {
      return Use(&cache, &resident) && !cache.EnterIfResident(&victim);
    });
    EXPECT_EQ(used.wait_for(std::chrono::seconds(60)),
              std::future_status::ready);
  };
  EXPECT_TRUE(Use(&cache, &newcomer));
  EXPECT_TRUE(used.get());
}

// Threads share some clients, and also make, seal and destroy their own.
TEST(KeyCache, NeverStashesAClientThatIsInUse) {
  FakeKeys keys(4);
  KeyCache cache(100);
  const auto make = [&](int key_count) {
    return std::make_unique<FakeClient>(&keys, 1, key_count);
  };
  const std::array shared{make(2), make(1), make(1), make(1)};
  std::vector<std::thread> threads(6);
  for (unsigned seed = 0; seed < threads.size(); ++seed) {
    threads[seed] = std::thread([&, seed] {
      std::mt19937 random(seed);
      std::unique_ptr<FakeClient> mine = make(1);
      for (int step = 0; step < 400; ++step) {
        FakeClient& one =
            step % 3 == 0 ? *mine : *shared[random() % shared.size()];
        Nanos waited = 0;
        if (random() % 4 != 0) {
          ASSERT_TRUE(cache.Enter(&one, &waited));
        } else if (!cache.EnterIfResident(&one)) {
          continue;
        }
        EXPECT_TRUE(one.has_keys);
        one.threads.fetch_add(1, std::memory_order_relaxed);
        std::this_thread::sleep_for(std::chrono::microseconds(1));
        one.threads.fetch_sub(1, std::memory_order_relaxed);
        cache.Leave(&one);
        if (random() % 8 != 0) continue;
        cache.Seal(mine.get());
        if (random() % 2 == 0) mine = make(random() % 2 == 0 ? 1 : 2);
      }
      cache.Seal(mine.get());
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace donky

// Many domains at once, which would take hours on the RTL.
#include <algorithm>
#include <array>
#include <barrier>
#include <deque>
#include <numeric>
#include <random>
#include <set>

#include "donky-core/monitor/quota.h"
#include "hw/test/system/snippets.h"

namespace donky::test {
namespace {

TEST(Crowd, OfAHundredDomainsKeepTheirOwnDataAndReachNoNeighbour) {
  constexpr size_t kCount = 104;
  std::deque<TestDomain> domains;
  std::vector<uint64_t> globals;
  for (uint64_t i = 0; i < kCount; ++i) {
    globals.push_back(domains.emplace_back(kRiscv).AddressOfGlobal());
    domains[i].Call(kWrite, {{globals[i], i}}).value();
  }
  std::vector<size_t> order(kCount);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(
      order, std::mt19937(8));  // NOLINT(bugprone-random-generator-seed)
  for (size_t i = 0; i < kCount; ++i) {
    TestDomain& domain = domains[order[i]];
    EXPECT_EQ(domain.Call(kRead, {{globals[order[i]]}}).value(), order[i]);
    if (i + 1 == kCount) break;
    const uint64_t next = globals[order[i + 1]];
    ExpectFault(domain.Call(kRead, {{next}}), DONKY_ACCESS_READ, next);
  }
}

donky_error Refusal(donky_domain_options options) {
  options.isolation = kRiscv;
  options.memory_limit = 16 * kMiB;
  donky_error error{};
  EXPECT_EQ(donky_domain_create(TestImage(), &options, &error), nullptr);
  return error;
}

TEST(Crowd, IsRefusedOneMoreWhenKeysRunOut) {
  TestDomain first(kRiscv);
  std::vector<int> taken;
  for (int key = 0; (key = pkey_alloc(0, 0)) >= 0;) taken.push_back(key);
  EXPECT_EQ(taken.size(), 1021U);
  ExpectEnd({Refusal({})}, DONKY_LIMIT, "protection key");
  first.Destroy();
  ExpectEnd({Refusal({.code_key = true})}, DONKY_LIMIT, "protection key");
  {
    // With no key left for a region, its view has the domain's own.
    const TestDomain last(kRiscv);
    const Shared shared;
    Write(last, shared.With(last.id()), 7);
    EXPECT_EQ(shared[0], 7U);
  }
  for (const int key : taken) pkey_free(key);
}

TEST(Crowd, LeavesTheHostSomeAddresses) {
  std::deque<TestDomain> domains;
  while (domains.size() < 14) {
    domains.emplace_back(kRiscv, Options{.address_space = 16 * kGiB});
  }
  ExpectEnd({Refusal({})}, DONKY_LIMIT, "addresses");
  domains.pop_back();
  TestDomain(kRiscv).Call(kAdd).value();
}

TEST(Crowd, ThatSplitsItsMemoryStarvesNeitherTheHostNorANeighbour) {
  const size_t before = CountMappings();
  std::deque<TestDomain> hogs;
  Reply reply;
  while (reply.error.code == DONKY_OK && hogs.size() < 100) {
    TestDomain& hog = hogs.emplace_back(kRiscv);
    uint64_t page = MapPages(hog.id(), 64 * kMiB, PROT_NONE);
    do {
      page += 2 * kPageSize;
      reply = hog.Call(kSyscall, {{SYS_mprotect, page, kPageSize, PROT_READ}});
    } while (reply.error.code == DONKY_OK && reply.result() == 0);
  }
  ExpectEnd(reply, DONKY_LIMIT, "change the domain's memory");
  EXPECT_LT(CountMappings() - before, MaxMapCount() / 2);
  EXPECT_NE(TestDomain(kRiscv).Call(kAllocate, {{kMiB}}).value(), 0U);
}

// Each thread's domains get the keys, and often the addresses, that the other's
// have just given up. The control is a domain's read of its own pages.
TEST(Crowd, ThatComesAndGoesOnTwoThreadsFindsNothingUnderAReusedKey) {
  struct Side {
    std::array<std::atomic<uint64_t>, 3> places;
    std::set<uint64_t> keys;
  };
  std::array<Side, 2> sides;
  std::barrier both(2);
  const auto churn = [&](uint64_t side) {
    constexpr uint64_t kSecret = 0x5ec2e700;
    for (uint64_t round = 0; round < 60; ++round) {
      // They take turns to go first, and so to get the lowest keys.
      const bool first = round % 2 == side;
      both.arrive_and_wait();
      if (!first) both.arrive_and_wait();
      TestDomain domain(kRiscv, {.code_key = round % 3 == 0});
      if (first) both.arrive_and_wait();
      const Shared shared;
      domain.Call(kOpenCode, {{true}}).value();
      const uint64_t places[] = {
          domain.AddressOfGlobal(), shared.With(domain.id()),
          MapPages(domain.id(), kPageSize, kProtReadWrite | PROT_EXEC)};
      for (size_t i = 0; i < 3; ++i) {
        Write(domain, places[i], kSecret + side);
        sides[side].places[i] = places[i];
        sched_yield();
        uint64_t value = 0;
        Touch(domain.id(), sides[1 - side].places[i], false, &value);
        EXPECT_NE(value, kSecret + 1 - side);
        EXPECT_TRUE(Touch(domain.id(), places[i], false, &value));
        EXPECT_EQ(value, kSecret + side);
      }
      sides[side].keys.insert(Dkru() & 0x3ff);
    }
    return Reply{};
  };
  auto other = InBackground([&] { return churn(1); });
  churn(0);
  other.wait();
  EXPECT_TRUE(std::ranges::any_of(sides[0].keys, [&](uint64_t key) {
    return sides[1].keys.contains(key);
  }));
}

}  // namespace
}  // namespace donky::test

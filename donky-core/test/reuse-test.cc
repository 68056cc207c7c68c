// Under `keys` and `riscv`, a domain may start in the arena of one that has
// been disposed.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <csignal>
#include <deque>
#include <fstream>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(SpareArenas, {"keys", "riscv"});

constexpr uint64_t kSecret = 0x5ec2e7;
// More than the monitor keeps.
constexpr size_t kMany = 20;

Options Reusing() {
  return {.max_threads = 1, .base_image = true, .public_image = true};
}

// Has `use` a domain, disposes of it, and returns the next domain of its arena,
// or null.
std::unique_ptr<TestDomain> TrySucceed(
    const std::function<void(TestDomain&)>& use, const Options& options,
    const Options& of_next) {
  TestDomain(SpareArenas::GetParam(), options).Destroy();
  TestDomain last(SpareArenas::GetParam(), options);
  const uint64_t address = last.AddressOfGlobal();
  use(last);
  last.Destroy();
  std::vector<std::unique_ptr<TestDomain>> others;
  while (others.size() < kMany) {
    others.push_back(
        std::make_unique<TestDomain>(SpareArenas::GetParam(), of_next));
    if (others.back()->AddressOfGlobal() == address)
      return std::move(others.back());
  }
  return nullptr;
}

// A slow machine can take so long that the monitor forgets the arena.
std::unique_ptr<TestDomain> Succeed(const std::function<void(TestDomain&)>& use,
                                    const Options& of_next = Reusing()) {
  std::unique_ptr<TestDomain> next;
  EXPECT_TRUE(Eventually(
      [&] { return (next = TrySucceed(use, Reusing(), of_next)) != nullptr; }));
  return next;
}

size_t CountCopiesOfImage() {
  std::ifstream maps("/proc/self/maps");
  size_t count = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.ends_with("donky-test-image")) count++;
  }
  return count;
}

void AwaitNoSpares() {
  EXPECT_TRUE(Eventually([] { return CountCopiesOfImage() == 0; }));
}

// The first leaves the arena's mappings as they are, and each other does not.
TEST_P(SpareArenas, HoldNothingOfTheLastDomain) {
  const Shared shared;
  const std::function<void(TestDomain&)> extras[] = {
      [](TestDomain& /*last*/) {},
      [](TestDomain& last) { Do(last.id(), kStartThread, kSpin); },
      [&](TestDomain& last) { shared.With(last.id()); },
      [](TestDomain& last) {
        ASSERT_TRUE(donky_domain_checkpoint(last.get(), nullptr));
        ASSERT_TRUE(donky_domain_reset(last.get(), nullptr));
      },
  };
  // The first domain opens the image.
  TestDomain(GetParam()).Destroy();
  const size_t descriptors = CountDescriptors();
  for (const auto& extra : extras) {
    std::vector<uint64_t> written;
    uint64_t mapped = 0;
    donky_id last_id = 0;
    const auto next = Succeed([&](TestDomain& last) {
      last_id = last.id();
      last.Call(kSetAction, {{SIGUSR1, kIgnore}}).value();
      last.Call(kBlock, {{SIGUSR2, 1}}).value();
      last.Call(kRaise, {{SIGUSR2}}).value();
      const donky_words own = last.Call(kAddresses).words;
      const donky_words bridge = last.Call(kBridge).words;
      mapped = MapPages(last.id(), 3 * kPageSize, PROT_READ | PROT_WRITE);
      written = {own.word[0],    own.word[1],    own.word[2] - 64 * kKiB,
                 bridge.word[0], bridge.word[1], mapped};
      for (const uint64_t address : written) {
        last.Call(kWrite, {{address, kSecret}}).value();
        EXPECT_EQ(last.Call(kRead, {{address}}).value(), kSecret);
      }
      // That makes a hole. See backends/in-process/holes.h.
      As(last.id(), kSyscall, SYS_munmap, mapped + kPageSize, kPageSize)
          .value();
      for (const uint64_t page : {mapped, mapped + 2 * kPageSize}) {
        As(last.id(), kSyscall, SYS_mprotect, page, kPageSize, PROT_READ)
            .value();
      }
      extra(last);
    });
    ASSERT_NE(next, nullptr);
    const donky_id id = next->id();
    EXPECT_NE(id, last_id);
    EXPECT_EQ(Do(id, kSelf), id);
    EXPECT_EQ(MapPages(id, 3 * kPageSize, PROT_READ | PROT_WRITE), mapped);
    EXPECT_EQ(next->Call(kRead, {{mapped + kPageSize}}).value(), 0U);
    for (const uint64_t address : written) {
      EXPECT_NE(next->Call(kRead, {{address}}).value(), kSecret);
    }
    EXPECT_EQ(next->Call(kRead, {{written[0]}}).value(), 1234U);
    EXPECT_EQ(Try(id, kRegionAttach, shared.region), DONKY_DENIED);
    EXPECT_FALSE(donky_domain_reset(next->get(), nullptr));
    EXPECT_EQ(next->Call(kBlock, {{SIGUSR2, 0}}).value(), 0U);
    EXPECT_EQ(next->Call(kRaise, {{SIGUSR1}}).error.code, DONKY_FAULT);
  }
  AwaitNoSpares();
  EXPECT_EQ(CountDescriptors(), descriptors);
}

// The arena is rewound in place, unless other domains take its keys first.
TEST_P(SpareArenas, HoldNothingOfADomainThatWasParked) {
  Options grouped = Reusing();
  grouped.key_group = "a";
  for (int round = 0; round < 6; ++round) {
    std::vector<uint64_t> written;
    uint64_t mapped = 0;
    uint64_t closed = 0;
    std::deque<TestDomain> crowd;
    const auto write = [&](TestDomain& last) {
      const donky_words own = last.Call(kAddresses).words;
      const donky_words bridge = last.Call(kBridge).words;
      mapped = MapPages(last.id(), kPageSize, PROT_READ | PROT_WRITE);
      closed = MapPages(last.id(), kMiB, PROT_READ | PROT_WRITE);
      written = {own.word[0],    own.word[1],    own.word[2] - 64 * kKiB,
                 bridge.word[0], bridge.word[1], mapped};
      for (const uint64_t address : written) {
        last.Call(kWrite, {{address, kSecret}}).value();
      }
      last.Destroy();
      while (round % 3 == 1 && crowd.size() < kMany)
        crowd.emplace_back(GetParam());
    };
    const auto next = Succeed(write, round % 3 == 2 ? grouped : Reusing());
    ASSERT_NE(next, nullptr);
    EXPECT_EQ(MapPages(next->id(), kPageSize, PROT_READ | PROT_WRITE), mapped);
    EXPECT_EQ(Probe(next->id(), closed), 0U);
    EXPECT_EQ(next->Call(kRead, {{written[0]}}).value(), 1234U);
    for (const uint64_t address : written) {
      EXPECT_NE(next->Call(kRead, {{address}}).value(), kSecret);
    }
    // It has the keys of the group that it named, and of no other.
    const TestDomain member(GetParam(), {.key_group = "a"});
    next->Call(kAdd).value();
    EXPECT_EQ(Probe(member.id(), written[0]) != 0,
              round % 3 == 2 && GetParam() == "keys");
  }
  AwaitNoSpares();
}

TEST_P(SpareArenas, StartTheCountsAgain) {
  const donky_stats fresh =
      TestDomain(GetParam(), {.public_image = true}).stats();
  const auto next = Succeed([](TestDomain& last) {
    MapPages(last.id(), kMiB, PROT_READ | PROT_WRITE);
    last.Call(kAskMonitor, {{1000, 1}}).value();
  });
  ASSERT_NE(next, nullptr);
  EXPECT_EQ(next->stats().memory, fresh.memory);
  EXPECT_LE(next->stats().peak_memory, fresh.peak_memory);
  EXPECT_LE(next->stats().syscalls, fresh.syscalls);
}

TEST_P(SpareArenas, AreNotLeftByADomainThatCrashedOrDidNotAsk) {
  const auto nothing = [](TestDomain& /*last*/) {};
  EXPECT_EQ(TrySucceed([](TestDomain& last) { last.Call(kCrash); }, Reusing(),
                       Reusing()),
            nullptr);
  EXPECT_EQ(TrySucceed(nothing, {}, {}), nullptr);
  EXPECT_NE(Succeed(nothing), nullptr);
  AwaitNoSpares();
}

TEST_P(SpareArenas, AreClosedToEveryDomainWhileTheyWait) {
  for (const char* group : {"a", ""}) {
    Options options = Reusing();
    options.key_group = group;
    const TestDomain member(GetParam(), options);
    for (size_t i = 0; i < kMany; ++i) {
      const uint64_t address =
          TestDomain(GetParam(), options).AddressOfGlobal();
      for (int tries = 0; tries < 10; ++tries)
        EXPECT_EQ(Probe(member.id(), address), 0U);
    }
  }
}

TEST_P(SpareArenas, ServeManyThreadsAtOnce) {
  const auto churn = [] {
    for (int i = 0; i < 100; ++i) {
      TestDomain domain(GetParam(), Reusing());
      const uint64_t address = domain.AddressOfGlobal();
      EXPECT_EQ(domain.Call(kRead, {{address}}).value(), 1234U);
      domain.Call(kWrite, {{address, kSecret}}).value();
    }
    return Reply{};
  };
  for (auto& done :
       {InBackground(churn), InBackground(churn), InBackground(churn)})
    done.wait();
  AwaitNoSpares();
}

// About a dozen of these fill the process's addresses.
TEST_P(SpareArenas, GiveWayWhenAddressesRunShort) {
  const auto fill = [](bool base_image, uint32_t argument) {
    const donky_domain_options options{
        .isolation = GetParam().c_str(),
        .helper_directory = OutDirectory().c_str(),
        .memory_limit = 16 * kMiB,
        .address_space = (GetParam() == "keys" ? 8192 : 16) * kGiB,
        .argument = argument,
        .base_image = base_image};
    std::vector<donky_domain*> domains;
    while (auto* domain = donky_domain_create(TestImage(), &options, nullptr)) {
      domains.push_back(domain);
    }
    std::ranges::for_each(domains, donky_domain_destroy);
    return domains.size();
  };
  const size_t room = fill(false, 0);
  for (const uint32_t argument : {0U, 0U, 1U, 1U})
    EXPECT_EQ(fill(true, argument), room);
  EXPECT_EQ(fill(false, 0), room);
}

}  // namespace
}  // namespace donky::test

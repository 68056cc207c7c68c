// A second thread of the domain rewrites a path while the filter is checking
// it. The kernel, by inotify, is the witness of what was opened.
#include <sched.h>

#include "donky-core/test/filter-domain.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Racer);

// A space that is created from one CPU sleeps for its turn. If it spun, as the
// racer does, every try would wait for a core.
std::unique_ptr<FilteredDomain> CreateWithoutSpinning(
    const std::string& isolation, const donky_filter* filter) {
  // What this starts, for later domains too, must have every CPU.
  const FilteredDomain first(isolation, nullptr);
  cpu_set_t all;
  cpu_set_t one{};
  CPU_SET(static_cast<size_t>(sched_getcpu()), &one);
  EXPECT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  EXPECT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  auto domain = std::make_unique<FilteredDomain>(isolation, filter, 1);
  EXPECT_EQ(sched_setaffinity(0, sizeof all, &all), 0);
  return domain;
}

TEST_P(Racer, NeverOpensTheForbiddenFileButDoesWithoutTheCopy) {
  const Scratch scratch;
  const std::string allowed = scratch / std::string{filtered::kAllowed};
  scratch.Write({filtered::kAllowed}, "");
  scratch.Write({filtered::kForbidden}, "");
  const OpenWatch watch(scratch / std::string{filtered::kForbidden});
  Policy policy;
  policy.Allow({SYS_openat, {{}, {DONKY_MATCH_STRING, 0, 0, allowed.c_str()}}});
  const auto created = CreateWithoutSpinning(GetParam(), policy.get());
  FilteredDomain& domain = *created;

  const donky_id key = donky_key_alloc(nullptr);
  const donky_id region =
      donky_region_create(key, sizeof(filtered::Race), nullptr);
  donky_view view{};
  ASSERT_TRUE(donky_region_attach(region, nullptr, &view, nullptr));
  ASSERT_TRUE(
      donky_key_assign(key, domain.id(), DONKY_READ | DONKY_WRITE, nullptr));
  auto* race = static_cast<filtered::Race*>(view.data);
  allowed.copy(race->path, sizeof race->path - 1);
  ASSERT_EQ(domain.Call(filtered::kStartRacer, {{region}}).result(), 0);

  constexpr uint64_t kBatch = 1000;
  const uint64_t tries = RaceTries();
  uint64_t opened = 0;
  uint64_t denied = 0;
  for (uint64_t done = 0; done < tries && !HasFailure(); done += kBatch) {
    const Reply reply = domain.Call(filtered::kRace, {{region, kBatch}});
    opened += reply.value();
    denied += reply.words.word[1];
  }
  printf("Of %lu tries, %lu opened the allowed file and %lu were denied.\n",
         tries, opened, denied);
  EXPECT_FALSE(watch.Opened());
  EXPECT_EQ(opened + denied, tries);
  // The racer was at work all along.
  EXPECT_GT(opened, tries / 100);
  EXPECT_GT(denied, tries / 100);

  EXPECT_TRUE(WinsWithoutTheCopy(race->path, allowed, watch));
  race->stop = true;
  donky_domain_end(domain.get(), DONKY_DISPOSED, "done");
  EXPECT_TRUE(donky_region_free(region, nullptr));
  EXPECT_TRUE(donky_key_free(key, nullptr));
}

}  // namespace
}  // namespace donky::test

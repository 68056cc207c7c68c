// DPTI's freeze and stash: an owner reads a region that nobody can change.
#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Freezing);

TEST_P(Freezing, LeavesOthersOnlyReadingAndAStashNothing) {
  const TestDomain domain(GetParam());
  const Shared shared;
  shared[0] = 7;
  const uint64_t address = shared.With(domain.id());
  Do(DONKY_HOST, kRegionFreeze, shared.region);
  EXPECT_EQ(Probe(domain.id(), address), DONKY_READ);
  Do(DONKY_HOST, kRegionStash, shared.region);
  EXPECT_EQ(Probe(domain.id(), address), 0U);
  EXPECT_EQ(Probe(DONKY_HOST, shared.address()), kReadWrite);
  // Attaching afresh is no way round.
  Do(domain.id(), kRegionDetach, shared.region);
  const uint64_t again = shared.With(domain.id());
  EXPECT_EQ(Probe(domain.id(), again), 0U);
  Do(DONKY_HOST, kRegionThaw, shared.region);
  EXPECT_EQ(Probe(domain.id(), again), kReadWrite);
  EXPECT_EQ(As(domain.id(), kRead, again).value(), 7U);
}

TEST_P(Freezing, FaultsAContextOnTheFreezersThread) {
  TestDomain writer(GetParam());
  TestDomain reader(GetParam());
  const Shared shared;
  const uint64_t written = shared.With(writer.id());
  const uint64_t read = shared.With(reader.id());
  Do(DONKY_HOST, kRegionFreeze, shared.region);
  ExpectFault(writer.Call(kWrite, {{written}}), DONKY_ACCESS_WRITE, written);
  Do(DONKY_HOST, kRegionStash, shared.region);
  ExpectFault(reader.Call(kRead, {{read}}), DONKY_ACCESS_READ, read);
}

TEST_P(Freezing, MakesAContextOnAnotherThreadWait) {
  TestDomain domain(GetParam());
  TestDomain neighbour(GetParam());
  Spinner spinner(domain, kSpinInRegisters);
  for (const Entry entry : {kRegionFreeze, kRegionStash}) {
    Do(DONKY_HOST, entry, spinner.page.region);
    const uint64_t turns = spinner.page[1];
    Pause();
    EXPECT_EQ(neighbour.Call(kAdd, {{1, 2}}).value(), 3U);
    EXPECT_EQ(spinner.page[1], turns);
    Do(DONKY_HOST, kRegionThaw, spinner.page.region);
    EXPECT_TRUE(spinner.Advances());
  }
  EXPECT_EQ(spinner.Stop().value(), 0U);
}

TEST_P(Freezing, NeverLosesARaceWithAWriter) {
  TestDomain domain(GetParam());
  Spinner spinner(domain);
  for (int i = 0; i < 300; ++i) {
    Do(DONKY_HOST, i % 2 == 0 ? kRegionFreeze : kRegionStash,
       spinner.page.region);
    const uint64_t turns = spinner.page[1];
    for (int look = 0; look < i; ++look) ASSERT_EQ(spinner.page[1], turns);
    Do(DONKY_HOST, kRegionThaw, spinner.page.region);
    if (i % 20 == 0) ASSERT_TRUE(spinner.Advances());
  }
  spinner.Stop().value();
}

TEST_P(Freezing, ByADomainLastsUntilItThawsOrEnds) {
  TestDomain freezer(GetParam());
  TestDomain writer(GetParam());
  Spinner spinner(writer);
  const Shared& page = spinner.page;
  const uint64_t address = page.With(freezer.id(), kAllRights);
  Do(freezer.id(), kRegionFreeze, page.region);
  const uint64_t turns = page[1];
  EXPECT_EQ(Probe(freezer.id(), address), kReadWrite);
  Pause();
  EXPECT_EQ(page[1], turns);
  freezer.Call(kCrash, {{kIllegal}});
  EXPECT_TRUE(spinner.Advances());
  spinner.Stop().value();
}

TEST_P(Freezing, IsForOneOwnerAtATime) {
  const TestDomain owner(GetParam());
  const Shared shared;
  const uint64_t address = shared.With(owner.id(), kAllRights);
  Do(DONKY_HOST, kRegionFreeze, shared.region);
  for (const Entry entry : {kRegionFreeze, kRegionStash}) {
    EXPECT_EQ(Try(owner.id(), entry, shared.region), DONKY_BUSY);
  }
  EXPECT_EQ(Try(owner.id(), kRegionThaw, shared.region), DONKY_DENIED);
  EXPECT_EQ(Probe(owner.id(), address), DONKY_READ);
  Do(DONKY_HOST, kRegionThaw, shared.region);
  Do(owner.id(), kRegionStash, shared.region);
}

TEST_P(Freezing, LeavesAWaitingContextItsDeadline) {
  TestDomain domain(GetParam());
  const Shared shared;
  const uint64_t address = shared.With(domain.id());
  Do(DONKY_HOST, kRegionFreeze, shared.region);
  const auto write = [&] {
    return domain.Call(kWrite, {{address, 1}}, 50 * kMillisecond);
  };
  ExpectEnd(InBackground(write).get(), DONKY_TIMEOUT, "time");
  EXPECT_EQ(shared[0], 0U);
}

TEST_P(Freezing, FaultsAWaitingContextThatLosesTheRegion) {
  for (const Entry entry : {kKeyAssign, kRegionFree}) {
    TestDomain domain(GetParam());
    const Shared watched;
    const uint64_t address = watched.With(domain.id());
    Spinner spinner(domain, kWatch, address);
    Do(DONKY_HOST, kRegionStash, watched.region);
    Pause();
    EXPECT_FALSE(spinner.done());
    Do(DONKY_HOST, entry, entry == kKeyAssign ? watched.key : watched.region,
       domain.id(), 0);
    ExpectFault(spinner.Wait(), DONKY_ACCESS_READ, address);
  }
}

}  // namespace
}  // namespace donky::test

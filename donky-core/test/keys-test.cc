// Who may give, take and free a key.
#include <set>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(KeyRights);

Options Creator(uint32_t max_objects = 16) {
  return {.max_objects = max_objects};
}

TEST_P(KeyRights, AreNotGivenByKnowingAnId) {
  const TestDomain domain(GetParam(), Creator());
  const Shared shared;
  for (const unsigned rights : {0U, unsigned{DONKY_READ}, kReadWrite}) {
    Do(DONKY_HOST, kKeyAssign, shared.key, domain.id(), rights);
    EXPECT_EQ(Try(domain.id(), kKeyAssign, shared.key, domain.id(), kAllRights),
              DONKY_DENIED);
    EXPECT_EQ(Try(domain.id(), kKeyAssign, shared.key, DONKY_HOST, 0),
              DONKY_DENIED);
    EXPECT_EQ(Try(domain.id(), kKeyFree, shared.key), DONKY_DENIED);
    EXPECT_EQ(Try(domain.id(), kRegionCreate, shared.key, 1), DONKY_DENIED);
    for (const Entry entry : {kRegionFree, kRegionProtect, kRegionFreeze,
                              kRegionStash, kRegionThaw}) {
      EXPECT_EQ(Try(domain.id(), entry, shared.region), DONKY_DENIED);
    }
    EXPECT_EQ(Try(domain.id(), kRegionAttach, shared.region),
              rights == 0 ? DONKY_DENIED : DONKY_OK);
  }
}

TEST_P(KeyRights, TellADomainNothingOfWhatExists) {
  const TestDomain domain(GetParam());
  const Shared shared;
  const auto message = [&](donky_id region) {
    EXPECT_EQ(Try(domain.id(), kRegionAttach, region), DONKY_DENIED);
    return As(domain.id(), kLastError).words.word[3];
  };
  EXPECT_EQ(message(shared.region), message(kNobody));
  EXPECT_EQ(message(shared.key), message(kNobody));
}

TEST_P(KeyRights, PassOnOnlyWithOwnership) {
  const TestDomain owner(GetParam(), Creator());
  const TestDomain middle(GetParam());
  const TestDomain last(GetParam());
  const donky_id key = Do(owner.id(), kKeyAlloc);
  const donky_id region = Do(owner.id(), kRegionCreate, key, 1);
  Do(owner.id(), kKeyAssign, key, middle.id(), kReadWrite);
  EXPECT_EQ(Try(middle.id(), kKeyAssign, key, last.id(), DONKY_READ),
            DONKY_DENIED);
  Do(owner.id(), kKeyAssign, key, middle.id(), DONKY_OWN);
  EXPECT_EQ(Try(middle.id(), kRegionAttach, region), DONKY_DENIED);
  Do(middle.id(), kKeyAssign, key, last.id(), DONKY_READ);
  EXPECT_EQ(Probe(last.id(), Do(last.id(), kRegionAttach, region)), DONKY_READ);
  // An owner takes what it likes.
  Do(middle.id(), kKeyAssign, key, middle.id(), kAllRights);
  EXPECT_EQ(Probe(middle.id(), Do(middle.id(), kRegionAttach, region)),
            kReadWrite);
}

TEST_P(KeyRights, OfAnOwnerAreLoweredOnlyByWhoeverControlsIt) {
  const TestDomain first(GetParam(), Creator());
  const TestDomain second(GetParam());
  const donky_id key = Do(first.id(), kKeyAlloc);
  Do(first.id(), kKeyAssign, key, second.id(), DONKY_OWN | DONKY_READ);
  EXPECT_EQ(Try(first.id(), kKeyAssign, key, second.id(), DONKY_OWN),
            DONKY_DENIED);
  EXPECT_EQ(Try(second.id(), kKeyAssign, key, first.id(), 0), DONKY_DENIED);
  Do(first.id(), kKeyAssign, key, second.id(), kAllRights);
  Do(DONKY_HOST, kKeyAssign, key, first.id(), DONKY_READ);
  EXPECT_EQ(Try(first.id(), kKeyFree, key), DONKY_DENIED);
  Do(second.id(), kKeyAssign, key, second.id(), kReadWrite);
  // Nobody owns it now, and nobody ever will.
  EXPECT_EQ(Try(DONKY_HOST, kKeyAssign, key, DONKY_HOST, DONKY_READ),
            DONKY_DENIED);
  Do(DONKY_HOST, kKeyAssign, key, second.id(), DONKY_READ);
}

TEST_P(KeyRights, MustMakeSense) {
  const TestDomain domain(GetParam(), Creator());
  for (const donky_id actor : {donky_id{DONKY_HOST}, domain.id()}) {
    const donky_id key = Do(actor, kKeyAlloc);
    for (const unsigned rights : {2U, 6U, 8U, ~0U}) {
      EXPECT_EQ(Try(actor, kKeyAssign, key, actor, rights), DONKY_INVALID);
    }
    EXPECT_EQ(Try(actor, kKeyAssign, key, kNobody, DONKY_READ), DONKY_DENIED);
    EXPECT_EQ(Try(actor, kKeyAssign, key, key, DONKY_READ), DONKY_DENIED);
    EXPECT_EQ(Try(actor, kKeyAssign, kNobody, actor, 0), DONKY_DENIED);
    Do(actor, kKeyFree, key);
  }
  EXPECT_FALSE(donky_key_free(kNobody, nullptr));
}

TEST_P(KeyRights, CannotFreeAKeyInUse) {
  const TestDomain domain(GetParam(), Creator());
  for (const donky_id actor : {donky_id{DONKY_HOST}, domain.id()}) {
    const donky_id key = Do(actor, kKeyAlloc);
    const donky_id region = Do(actor, kRegionCreate, key, 1);
    EXPECT_EQ(Try(actor, kKeyFree, key), DONKY_BUSY);
    Do(actor, kRegionFree, region);
    Do(actor, kKeyFree, key);
    EXPECT_EQ(Try(actor, kKeyFree, key), DONKY_DENIED);
    EXPECT_EQ(Try(actor, kRegionCreate, key, 1), DONKY_DENIED);
  }
}

TEST_P(KeyRights, KeepAKeyAndItsRegionsUntilTheLastOneGoes) {
  const TestDomain maker(GetParam(), Creator(2));
  TestDomain reader(GetParam());
  const uint64_t before = maker.stats().memory;
  const donky_id key = Do(maker.id(), kKeyAlloc);
  const donky_id region = Do(maker.id(), kRegionCreate, key, kMiB);
  As(maker.id(), kWrite, Do(maker.id(), kRegionAttach, region), 7).value();
  Do(maker.id(), kKeyAssign, key, reader.id(), DONKY_READ);
  Do(maker.id(), kKeyAssign, key, maker.id(), 0);
  EXPECT_EQ(
      reader.Call(kRead, {{Do(reader.id(), kRegionAttach, region)}}).value(),
      7U);
  EXPECT_EQ(maker.stats().memory, before + kMiB);
  EXPECT_EQ(Try(maker.id(), kKeyAlloc), DONKY_LIMIT);

  reader.Call(kCrash, {{kIllegal}});
  EXPECT_EQ(maker.stats().memory, before);
  Do(maker.id(), kRegionCreate, Do(maker.id(), kKeyAlloc), 1);
}

TEST_P(KeyRights, GiveNoWayToOutliveTheDomainThatPays) {
  const TestDomain neighbour(GetParam());
  const size_t descriptors = CountDescriptors();
  for (const donky_id heir : {donky_id{DONKY_HOST}, neighbour.id()}) {
    const TestDomain parent(GetParam(), Creator());
    const donky_id child = Do(parent.id(), kChildCreate, 0, kChildLimit);
    const donky_id key = Do(child, kKeyAlloc);
    const donky_id region = Do(child, kRegionCreate, key, kMiB);
    // The heir has not asked for it, and need never hear of it.
    Do(child, kKeyAssign, key, heir, DONKY_READ);
    Do(parent.id(), kDomainFree, child);
    const uint64_t address = Do(heir, kRegionAttach, region);
    Do(DONKY_HOST, kDomainFree, parent.id());
    EXPECT_EQ(Try(heir, kRegionAttach, region), DONKY_DENIED);
    EXPECT_EQ(Probe(heir, address), heir == DONKY_HOST ? DONKY_READ : 0);
    donky_region_detach(region, nullptr);
  }
  EXPECT_EQ(CountDescriptors(), descriptors);
}

TEST_P(KeyRights, HaveNoStaticLimit) {
  // More than any processor has.
  constexpr uint32_t kEach = 3000;
  const TestDomain domain(GetParam(), Creator(kEach));
  std::set<donky_id> keys;
  for (uint32_t i = 0; i < kEach; ++i) {
    keys.insert(Do(DONKY_HOST, kKeyAlloc));
    keys.insert(Do(domain.id(), kKeyAlloc));
  }
  EXPECT_EQ(keys.size(), 2 * kEach);
  for (const donky_id key : keys) Do(DONKY_HOST, kKeyFree, key);
  EXPECT_FALSE(keys.contains(Do(domain.id(), kKeyAlloc)));
}

}  // namespace
}  // namespace donky::test

// The record's own book-keeping. test/property-test.cc checks the rules against
// a model, through the API.
#include "donky-core/monitor/rights.h"

#include <gtest/gtest.h>

namespace donky {
namespace {

constexpr unsigned kReadWrite = DONKY_READ | DONKY_WRITE;

//   host - parent - child
//        \ stranger
class RightsRecord : public testing::Test {
 protected:
  Reservation Pay() {
    Reservation reservation(objects);
    EXPECT_TRUE(reservation.Resize(1));
    return reservation;
  }
  donky_id Add(donky_id under) {
    const donky_id id = rights.NewId();
    EXPECT_TRUE(rights.AddDomain(id, under, Pay(), &error));
    return id;
  }
  unsigned Now(donky_id domain) const {
    return rights.AccessTo(region, domain).now;
  }

  const std::shared_ptr<Account> objects = std::make_shared<Account>(100);
  Rights rights;
  donky_error error{};
  const donky_id parent = Add(DONKY_HOST);
  const donky_id child = Add(parent);
  const donky_id stranger = Add(DONKY_HOST);
  const donky_id key = rights.AddKey(child, Pay(), &error);
  const donky_id region = rights.AddRegion(key, Pay());
};

TEST_F(RightsRecord, ControlAndOwnershipFollowLinksUntilTheirRelease) {
  EXPECT_TRUE(rights.CheckControl(DONKY_HOST, child, &error));
  EXPECT_TRUE(rights.CheckOwner(DONKY_HOST, key, &error));
  EXPECT_FALSE(rights.CheckControl(child, parent, &error));
  EXPECT_FALSE(rights.Release(stranger, parent, &error));
  ASSERT_TRUE(rights.Release(DONKY_HOST, parent, &error));
  EXPECT_FALSE(rights.CheckControl(DONKY_HOST, child, &error));
  EXPECT_FALSE(rights.CheckOwner(DONKY_HOST, key, &error));
  EXPECT_EQ(error.code, DONKY_DENIED);
  EXPECT_TRUE(rights.CheckOwner(parent, key, &error));
}

TEST_F(RightsRecord, OnlyAnOwnerRaisesRights) {
  ASSERT_TRUE(rights.Assign(parent, key, stranger, DONKY_READ, &error));
  EXPECT_FALSE(rights.Assign(stranger, key, stranger, kReadWrite, &error));
  EXPECT_FALSE(rights.Assign(child, key, stranger, DONKY_WRITE, &error));
  EXPECT_FALSE(rights.Assign(child, key, stranger, uint64_t{1} << 32, &error));
  EXPECT_EQ(Now(stranger), DONKY_READ);
  EXPECT_EQ(Now(parent), 0U);
}

TEST_F(RightsRecord, ReportsEachChangeOfAccessOnce) {
  const Rights::Changes changed{{region, Rights::kAnyone}};
  rights.TakeChanged();
  ASSERT_TRUE(rights.Assign(child, key, stranger, kReadWrite, &error));
  EXPECT_EQ(rights.TakeChanged(), (Rights::Changes{{region, stranger}}));
  EXPECT_TRUE(rights.TakeChanged().empty());
  ASSERT_TRUE(rights.Assign(child, key, parent, DONKY_READ, &error));
  ASSERT_TRUE(rights.Assign(child, key, stranger, kReadWrite, &error));
  EXPECT_EQ(rights.TakeChanged(), changed);
  ASSERT_TRUE(rights.Protect(child, region, DONKY_READ, &error));
  EXPECT_EQ(rights.TakeChanged(), changed);
  ASSERT_TRUE(rights.Freeze(child, region, 0, &error));
  EXPECT_EQ(rights.TakeChanged(), changed);
  const Rights::Access access = rights.AccessTo(region, stranger);
  EXPECT_EQ(access.granted, kReadWrite);
  EXPECT_EQ(access.thawed, DONKY_READ);
  EXPECT_EQ(access.now, 0U);
  ASSERT_TRUE(rights.Thaw(child, region, &error));
  EXPECT_EQ(rights.TakeChanged(), changed);
  ASSERT_TRUE(rights.FreeRegion(child, region, &error));
  EXPECT_EQ(rights.TakeChanged(), changed);
  EXPECT_FALSE(rights.Exists(region));
}

TEST_F(RightsRecord, AFreezeEndsWithItsFreezer) {
  ASSERT_TRUE(rights.Assign(child, key, stranger, kReadWrite, &error));
  ASSERT_TRUE(rights.Freeze(child, region, DONKY_READ, &error));
  EXPECT_EQ(Now(stranger), DONKY_READ);
  rights.RemoveDomain(child);
  EXPECT_EQ(Now(stranger), kReadWrite);
}

TEST_F(RightsRecord, PermissionsAreByCalleeCallerAndEntry) {
  ASSERT_TRUE(rights.Allow(parent, child, 7, stranger, Pay(), &error));
  EXPECT_TRUE(rights.CheckCall(stranger, child, 7, &error));
  EXPECT_FALSE(rights.CheckCall(stranger, child, 8, &error));
  EXPECT_FALSE(rights.CheckCall(stranger, parent, 7, &error));
  EXPECT_FALSE(rights.CheckCall(child, stranger, 7, &error));
  ASSERT_TRUE(rights.Forbid(parent, child, 7, stranger, &error));
  EXPECT_FALSE(rights.CheckCall(stranger, child, 7, &error));
}

TEST_F(RightsRecord, KeepsNoReservationLongerThanItsObject) {
  EXPECT_FALSE(rights.Allow(stranger, child, 0, stranger, Pay(), &error));
  for (int twice = 0; twice < 2; ++twice) {
    ASSERT_TRUE(rights.Allow(parent, parent, 0, stranger, Pay(), &error));
    ASSERT_TRUE(rights.Allow(stranger, stranger, 0, parent, Pay(), &error));
  }
  EXPECT_EQ(objects->used(), 7U);
  rights.RemoveDomain(stranger);
  EXPECT_EQ(objects->used(), 4U);
  ASSERT_TRUE(rights.Release(parent, child, &error));
  EXPECT_EQ(rights.RemoveDomain(parent), std::vector{child});
  rights.RemoveDomain(child);
  EXPECT_FALSE(rights.Exists(region));
  EXPECT_EQ(objects->used(), 0U);
}

}  // namespace
}  // namespace donky

// Shared memory: what each holder of a key can really do with it.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <deque>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Regions);

TEST_P(Regions, AreWholePagesOfZerosThatEveryHolderSees) {
  TestDomain first(GetParam());
  TestDomain second(GetParam());
  const Shared shared(kPageSize + 1);
  const uint64_t in_first = shared.With(first.id());
  const uint64_t in_second = shared.With(second.id(), DONKY_READ);
  const donky_words view = As(second.id(), kRegionAttach, shared.region).words;
  EXPECT_EQ(view.word[1], in_second);
  EXPECT_EQ(view.word[2], 2 * kPageSize);
  EXPECT_EQ(view.word[3], DONKY_READ);
  EXPECT_EQ(Do(DONKY_HOST, kRegionAttach, shared.region), shared.address());

  constexpr uint64_t kLast = 2 * kPageSize - 8;
  EXPECT_EQ(first.Call(kRead, {{in_first + kLast}}).value(), 0U);
  first.Call(kWrite, {{in_first + kLast, 7}}).value();
  shared[0] = 8;
  EXPECT_EQ(shared[kLast / 8], 7U);
  EXPECT_EQ(second.Call(kRead, {{in_second + kLast}}).value(), 7U);
  EXPECT_EQ(second.Call(kRead, {{in_second}}).value(), 8U);
  ExpectFault(second.Call(kWrite, {{in_second + 8}}), DONKY_ACCESS_WRITE,
              in_second + 8);
  ExpectFault(first.Call(kExecute, {{in_first}}), DONKY_ACCESS_EXECUTE,
              in_first);
  EXPECT_EQ(shared[0], 8U);
}

TEST_P(Regions, AreClosedThroughAnotherHoldersView) {
  TestDomain holder(GetParam());
  const Shared shared;
  const uint64_t theirs = shared.With(holder.id());
  holder.Call(kRead, {{theirs}}).value();
  ExpectFault(TestDomain(GetParam()).Call(kRead, {{theirs}}), DONKY_ACCESS_READ,
              theirs);
  // The host's view is the host's memory, which `pages` leaves open.
  EXPECT_EQ(Probe(holder.id(), shared.address()),
            GetParam() == "pages" ? kReadWrite : 0);
}

TEST_P(Regions, FollowTheRightsToTheirKeyAndTheirProtection) {
  const TestDomain domain(GetParam());
  const Shared shared;
  shared[0] = 7;
  const uint64_t address = shared.With(domain.id());
  for (const unsigned rights : {0U, kReadWrite, unsigned{DONKY_READ}}) {
    Do(DONKY_HOST, kKeyAssign, shared.key, domain.id(), rights);
    for (const unsigned limit : {0U, unsigned{DONKY_READ}, kReadWrite}) {
      Do(DONKY_HOST, kRegionProtect, shared.region, limit);
      EXPECT_EQ(Probe(domain.id(), address), rights & limit);
      EXPECT_EQ(Probe(DONKY_HOST, shared.address()), limit);
    }
  }
  EXPECT_EQ(As(domain.id(), kRead, address).value(), 7U);
  for (const unsigned limit : {unsigned{DONKY_WRITE}, kAllRights}) {
    EXPECT_EQ(Try(DONKY_HOST, kRegionProtect, shared.region, limit),
              DONKY_INVALID);
  }
}

TEST_P(Regions, CannotBeChangedBySystemCalls) {
  const TestDomain domain(GetParam());
  const Shared shared;
  shared[0] = 7;
  const uint64_t page = shared.With(domain.id(), DONKY_READ);
  const auto ask = [&](long number, int a, int b = 0) {
    return As(domain.id(), kSyscall, number, page, kPageSize, a, b).result();
  };
  EXPECT_EQ(ask(SYS_mprotect, kProtReadWrite), -EPERM);
  EXPECT_EQ(ask(SYS_madvise, MADV_DONTNEED), -EPERM);
  EXPECT_EQ(ask(SYS_madvise, MADV_REMOVE), -EPERM);
  EXPECT_EQ(ask(SYS_munmap, 0), -EPERM);
  EXPECT_EQ(ask(SYS_mremap, 2 * kPageSize, MREMAP_MAYMOVE), -EPERM);
  EXPECT_EQ(
      ask(SYS_mmap, kProtReadWrite, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED),
      -EPERM);
  EXPECT_EQ(Probe(domain.id(), page), DONKY_READ);
  EXPECT_EQ(As(domain.id(), kRead, page).value(), 7U);
}

TEST_P(Regions, StopAWriterOnAnotherThreadBeforeTheChangeReturns) {
  for (const bool by_key : {true, false}) {
    TestDomain domain(GetParam());
    Spinner spinner(domain);
    const Shared& page = spinner.page;
    by_key ? Do(DONKY_HOST, kKeyAssign, page.key, domain.id(), DONKY_READ)
           : Do(DONKY_HOST, kRegionProtect, page.region, DONKY_READ);
    const uint64_t turns = page[1];
    ExpectFault(spinner.Wait(), DONKY_ACCESS_WRITE,
                spinner.address + offsetof(Spin, turns));
    EXPECT_EQ(page[1], turns);
    Do(DONKY_HOST, kRegionProtect, page.region, kReadWrite);
  }
}

TEST_P(Regions, StopAReaderOnAnotherThread) {
  for (const Entry entry : {kKeyAssign, kRegionProtect, kRegionFree}) {
    TestDomain domain(GetParam());
    const Shared secret;
    const uint64_t address = secret.With(domain.id(), DONKY_READ);
    Spinner spinner(domain, kWatch, address);
    entry == kKeyAssign ? Do(DONKY_HOST, entry, secret.key, domain.id(), 0)
                        : Do(DONKY_HOST, entry, secret.region, 0);
    // It may finish the turn whose read came first.
    const uint64_t turns = spinner.page[1];
    ExpectFault(spinner.Wait(), DONKY_ACCESS_READ, address);
    EXPECT_LE(spinner.page[1], turns + 1);
  }
}

TEST_P(Regions, DoNotDisturbAHolderWhoseRightsOnlyChangeAboveWhatItUses) {
  TestDomain domain(GetParam());
  const Shared watched;
  Spinner spinner(domain, kWatch, watched.With(domain.id()));
  for (unsigned i = 0; i < 200; ++i) {
    Do(DONKY_HOST, kKeyAssign, watched.key, domain.id(),
       i % 2 == 0 ? DONKY_READ : kReadWrite);
  }
  EXPECT_TRUE(spinner.Advances());
  spinner.Stop().value();
}

TEST_P(Regions, NeverShowOtherPagesWhileTheyAreBeingClosed) {
  TestDomain domain(GetParam());
  const Shared watched;
  watched[0] = 7;
  Spinner spinner(domain, kWatch, watched.With(domain.id()));
  for (int i = 0; i < 100; ++i) {
    Do(DONKY_HOST, kRegionStash, watched.region);
    Do(DONKY_HOST, kRegionThaw, watched.region);
    ASSERT_TRUE(spinner.Advances());
  }
  EXPECT_EQ(spinner.Stop().value(), 0U);
}

TEST_P(Regions, AreGoneOnceDetachedAndKeepTheirContents) {
  TestDomain domain(GetParam());
  const Shared shared;
  const uint64_t address = shared.With(domain.id());
  domain.Call(kWrite, {{address, 7}}).value();
  EXPECT_EQ(Probe(domain.id(), address), kReadWrite);
  Do(domain.id(), kRegionDetach, shared.region);
  Do(DONKY_HOST, kRegionDetach, shared.region);
  EXPECT_EQ(Probe(domain.id(), address), 0U);
  EXPECT_NE(Try(domain.id(), kRegionDetach, shared.region), DONKY_OK);
  EXPECT_NE(Try(DONKY_HOST, kRegionDetach, shared.region), DONKY_OK);
  // Whatever takes its place is not the region.
  EXPECT_EQ(MapPages(domain.id(), kPageSize, kProtReadWrite), address);
  EXPECT_EQ(domain.Call(kRead, {{address}}).value(), 0U);
  EXPECT_EQ(domain.Call(kRead, {{shared.With(domain.id())}}).value(), 7U);
}

TEST_P(Regions, ThatAreFreedLeaveNothingToReopen) {
  TestDomain domain(GetParam());
  const Shared shared;
  shared[0] = 7;
  const uint64_t address = shared.With(domain.id());
  Do(DONKY_HOST, kRegionFree, shared.region);
  EXPECT_EQ(Probe(domain.id(), address), 0U);
  EXPECT_EQ(Try(domain.id(), kRegionAttach, shared.region), DONKY_DENIED);
  EXPECT_NE(MapPages(domain.id(), kPageSize, kProtReadWrite), address);
  EXPECT_EQ(
      As(domain.id(), kSyscall, SYS_mprotect, address, kPageSize, PROT_READ)
          .result(),
      0);
  EXPECT_EQ(domain.Call(kRead, {{address}}).value(), 0U);
}

TEST_P(Regions, ThatAreFreedLeaveNoMappingOnceTheDomainUnmapsThem) {
  const TestDomain domain(GetParam());
  // More than the domain may have mappings.
  for (int i = 0; i < 1200 && !HasFailure(); ++i) {
    const uint64_t address = Shared().With(domain.id());
    EXPECT_EQ(As(domain.id(), kSyscall, SYS_munmap, address, kPageSize).value(),
              0U);
  }
}

TEST_P(Regions, ReplaceOnlyTheCallersOwnPages) {
  TestDomain domain(GetParam());
  const TestDomain neighbour(GetParam());
  const Shared shared;
  shared[0] = 7;
  Do(DONKY_HOST, kKeyAssign, shared.key, domain.id(), kReadWrite);
  const uint64_t own = MapPages(domain.id(), 3 * kPageSize, kProtReadWrite);
  const donky_words places = domain.Call(kAddresses).words;
  const Shared other;
  for (const uint64_t at :
       {own + 1, PageDown(places.word[2]), PageDown(places.word[3]),
        PageDown(domain.Call(kBridge).value()), other.With(domain.id()),
        MapPages(neighbour.id(), kPageSize, PROT_READ), shared.address(),
        -kPageSize}) {
    EXPECT_EQ(Try(domain.id(), kRegionAttach, shared.region, at),
              DONKY_INVALID);
  }
  EXPECT_EQ(Try(DONKY_HOST, kRegionAttach, shared.region, own), DONKY_INVALID);

  const uint64_t at = own + kPageSize;
  domain.Call(kWrite, {{at, 1}}).value();
  domain.Call(kWrite, {{at - 8, 2}}).value();
  EXPECT_EQ(Do(domain.id(), kRegionAttach, shared.region, at), at);
  EXPECT_EQ(Try(domain.id(), kRegionAttach, shared.region, own), DONKY_BUSY);
  EXPECT_EQ(domain.Call(kRead, {{at}}).value(), 7U);
  EXPECT_EQ(domain.Call(kRead, {{at - 8}}).value(), 2U);
  Do(domain.id(), kRegionDetach, shared.region);
  EXPECT_EQ(As(domain.id(), kSyscall, SYS_mprotect, at, kPageSize, PROT_READ)
                .result(),
            0);
  EXPECT_EQ(domain.Call(kRead, {{at}}).value(), 0U);
}

TEST_P(Regions, StayOpenToTheHostWhateverADomainDoes) {
  TestDomain domain(GetParam(), {.max_objects = 2});
  const donky_id key = Do(domain.id(), kKeyAlloc);
  const donky_id region = Do(domain.id(), kRegionCreate, key, 1);
  domain.Call(kWrite, {{Do(domain.id(), kRegionAttach, region), 7}}).value();
  Do(domain.id(), kKeyAssign, key, DONKY_HOST, kReadWrite);
  const uint64_t address = Do(DONKY_HOST, kRegionAttach, region);
  for (const Entry entry :
       {kRegionFreeze, kRegionStash, kRegionProtect, kRegionFree}) {
    Do(domain.id(), entry, region, 0);
    EXPECT_EQ(Probe(DONKY_HOST, address), kReadWrite);
  }
  domain.Call(kCrash, {{kIllegal}});
  uint64_t value = 0;
  EXPECT_TRUE(Touch(DONKY_HOST, address, false, &value));
  EXPECT_EQ(value, 7U);
  Do(DONKY_HOST, kRegionDetach, region);
  EXPECT_EQ(Probe(DONKY_HOST, address), 0U);
}

TEST_P(Regions, DoNotCloseToTheHostLaterForWhatADomainDid) {
  for (const bool by_key : {true, false}) {
    const TestDomain owner(GetParam(), {.max_objects = 2});
    const donky_id key = Do(owner.id(), kKeyAlloc);
    const donky_id region = Do(owner.id(), kRegionCreate, key, 1);
    Do(owner.id(), kKeyAssign, key, DONKY_HOST, kReadWrite);
    const uint64_t address = Do(DONKY_HOST, kRegionAttach, region);
    by_key ? Do(owner.id(), kKeyAssign, key, DONKY_HOST, 0)
           : Do(owner.id(), kRegionProtect, region, 0);
    // The host freezes a region in order to read it.
    Do(DONKY_HOST, kRegionFreeze, region);
    EXPECT_EQ(Probe(DONKY_HOST, address), kReadWrite);
    Do(DONKY_HOST, kKeyAssign, key, owner.id(), DONKY_OWN);
    Do(DONKY_HOST, kRegionProtect, region, DONKY_READ);
    EXPECT_EQ(Probe(DONKY_HOST, address), DONKY_READ);
    Do(DONKY_HOST, kRegionFree, region);
    EXPECT_EQ(Probe(DONKY_HOST, address), 0U);
    Do(DONKY_HOST, kKeyFree, key);
  }
}

TEST_P(Regions, CountAgainstTheDomainThatCreatesThem) {
  TestDomain domain(GetParam(), {.memory_limit = 16 * kMiB, .max_objects = 8});
  const uint64_t before = domain.stats().memory;
  const Shared lent(64 * kMiB);
  lent.With(domain.id());
  const donky_id key = Do(domain.id(), kKeyAlloc);
  const donky_id region = Do(domain.id(), kRegionCreate, key, 10 * kMiB);
  EXPECT_EQ(domain.stats().memory, before + 10 * kMiB);
  EXPECT_EQ(Try(domain.id(), kRegionCreate, key, 10 * kMiB),
            DONKY_MEMORY_LIMIT);
  for (const donky_id actor : {donky_id{DONKY_HOST}, domain.id()}) {
    for (const uint64_t size : {uint64_t{0}, ~uint64_t{0}, uint64_t{1} << 63}) {
      EXPECT_NE(Try(actor, kRegionCreate, key, size), DONKY_OK) << size;
    }
  }
  Do(domain.id(), kRegionFree, region);
  EXPECT_EQ(domain.stats().memory, before);
}

TEST_P(Regions, HaveNoStaticLimitAndLeaveNothingBehind) {
  TestDomain domain(GetParam());
  const size_t descriptors = CountDescriptors();
  const size_t mappings = CountMappings();
  {
    const std::deque<Shared> all(300);
    std::vector<uint64_t> addresses;
    for (const Shared& shared : all) {
      shared[0] = shared.region;
      addresses.push_back(shared.With(domain.id(), DONKY_READ));
    }
    for (size_t i = 0; i < all.size(); ++i) {
      EXPECT_EQ(domain.Call(kRead, {{addresses[i]}}).value(), all[i].region);
    }
  }
  EXPECT_EQ(CountDescriptors(), descriptors);
  EXPECT_LT(CountMappings(), mappings + 10);
}

}  // namespace
}  // namespace donky::test

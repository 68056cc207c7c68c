// What domains share under `keys` when the host asks for it: a key, and the
// right to read an image.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <deque>

#include "donky-core/monitor/quota.h"
#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(KeyGroups);
BACKEND_SUITE(SharedKeys, {"keys"});
BACKEND_SUITE(PublicImage, {"keys"});

// x86 has 16.
constexpr size_t kMoreThanKeys = 20;

std::deque<TestDomain> Create(size_t count, const Options& options = {}) {
  std::deque<TestDomain> domains;
  while (domains.size() < count) domains.emplace_back("keys", options);
  return domains;
}

uint64_t Evictions(const std::deque<TestDomain>& domains) {
  uint64_t sum = 0;
  for (const TestDomain& domain : domains) sum += domain.stats().evictions;
  return sum;
}

TEST_P(KeyGroups, OpenOnlyTheirOwnMembersAndOnlyUnderKeys) {
  TestDomain member(GetParam(), {.key_group = "a"});
  const uint64_t address = member.AddressOfGlobal();
  for (const char* name :
       {"a", "A", "a ", "", static_cast<const char*>(nullptr)}) {
    const TestDomain other(GetParam(), {.key_group = name});
    const bool shares =
        GetParam() == "keys" && name != nullptr && name == std::string("a");
    EXPECT_EQ(Probe(other.id(), address), shares ? kReadWrite : 0);
  }
  TestDomain unnamed(GetParam(), {.key_group = ""});
  const TestDomain also_unnamed(GetParam(), {.key_group = ""});
  EXPECT_EQ(Probe(also_unnamed.id(), unnamed.AddressOfGlobal()), 0U);
}

TEST_P(SharedKeys, EvictNoMember) {
  std::deque<TestDomain> members =
      Create(4 * kMoreThanKeys, {.key_group = "a"});
  for (TestDomain& member : members) member.Call(kAdd).value();
  EXPECT_EQ(Evictions(members), 0U);
}

TEST_P(SharedKeys, AreNotGivenToAChild) {
  TestDomain parent(GetParam(), {.max_objects = 4, .key_group = "a"});
  const donky_id child = Do(parent.id(), kChildCreate, 0, kChildLimit);
  EXPECT_EQ(Probe(child, parent.AddressOfGlobal()), 0U);
}

TEST_P(SharedKeys, CloseEveryMemberBeforeAnotherGroupHasThem) {
  std::deque<TestDomain> members = Create(3, {.key_group = "a"});
  std::vector<uint64_t> addresses;
  for (TestDomain& member : members)
    addresses.push_back(member.AddressOfGlobal());
  std::deque<TestDomain> others;
  while (others.size() < kMoreThanKeys) {
    const donky_id id = others.emplace_back(GetParam()).id();
    for (const uint64_t address : addresses) EXPECT_EQ(Probe(id, address), 0U);
  }
  EXPECT_EQ(Evictions(members), members.size());
  for (size_t i = 0; i < members.size(); ++i) {
    EXPECT_EQ(members[i].Call(kRead, {{addresses[i]}}).value(), 1234U);
  }
}

TEST_P(SharedKeys, AreTakenFromAGroupWhoseMembersAllSpin) {
  std::deque<TestDomain> members;
  for (size_t i = 0; i < kMoreThanKeys; ++i) {
    members.emplace_back(GetParam(),
                         Options{.key_group = std::to_string(i / 2).c_str()});
  }
  std::deque<Spinner> spinners;
  for (TestDomain& member : members) spinners.emplace_back(member);
  for (const Spinner& spinner : spinners) EXPECT_TRUE(spinner.Advances());
  EXPECT_GT(Evictions(members), 0U);
}

TEST_P(SharedKeys, StayWhileOneMemberIsPinned) {
  const std::deque<TestDomain> members = Create(2, {.key_group = "a"});
  for (const TestDomain& member : members)
    Do(DONKY_HOST, kDomainPin, member.id(), true);
  Do(DONKY_HOST, kDomainPin, members[0].id(), false);
  Create(kMoreThanKeys);
  EXPECT_EQ(Evictions(members), 0U);
  donky_domain_end(members[1].get(), DONKY_DISPOSED, "takes its pin with it");
  Create(kMoreThanKeys);
  EXPECT_EQ(Evictions(members), 1U);
}

TEST_P(SharedKeys, IncludeTheCodeKey) {
  TestDomain writer(GetParam(), {.code_key = true, .key_group = "a"});
  const uint64_t code =
      MapPages(writer.id(), kPageSize, PROT_READ | PROT_WRITE | PROT_EXEC);
  const auto reach = [&](const Options& options, uint64_t open, Entry entry) {
    TestDomain domain(GetParam(), options);
    domain.Call(kOpenCode, {{open}}).value();
    return domain.Call(entry, {{code}});
  };
  const Options member{.code_key = true, .key_group = "a"};
  reach(member, 0, kRead).value();
  reach(member, 1, kWrite).value();
  ExpectFault(reach(member, 0, kWrite), DONKY_ACCESS_WRITE, code);
  ExpectFault(reach({.key_group = "a"}, 1, kWrite), DONKY_ACCESS_WRITE, code);
  ExpectFault(reach({.code_key = true}, 1, kRead), DONKY_ACCESS_READ, code);
}

// Together they want more mappings than Linux allows by default.
TEST_P(SharedKeys, LeaveTheHostItsMappings) {
  constexpr uint64_t kPages = 1000;
  const size_t before = CountMappings();
  std::deque<TestDomain> members = Create(70, {.key_group = "a"});
  std::vector<uint64_t> addresses;
  for (const TestDomain& member : members) {
    addresses.push_back(MapPages(member.id(), kPages * kPageSize, PROT_READ));
    for (uint64_t page = 0; page < kPages; page += 2) {
      ASSERT_EQ(As(member.id(), kSyscall, SYS_mprotect,
                   addresses.back() + page * kPageSize, kPageSize,
                   PROT_READ | PROT_WRITE)
                    .result(),
                0);
    }
  }
  for (size_t i = 0; i < members.size(); i += 3) {
    EXPECT_EQ(Probe(members[i].id(), addresses[i]), kReadWrite);
    EXPECT_EQ(Probe(members[i].id(), addresses[i] + kPageSize), DONKY_READ);
  }
  EXPECT_LT(CountMappings() - before, MaxMapCount() / 3 * 2);
}

uint64_t AddressOfCode(TestDomain* domain) {
  return domain->Call(kAddresses).words.word[3];
}

TEST_P(PublicImage, IsReadableOnlyIfTheHostSaysSo) {
  for (const bool is_public : {false, true}) {
    TestDomain owner(GetParam(), {.public_image = is_public});
    const uint64_t code = AddressOfCode(&owner);
    const uint64_t data = owner.AddressOfGlobal();
    const TestDomain other(GetParam());
    const auto check = [&] {
      EXPECT_EQ(Probe(other.id(), code), is_public ? DONKY_READ : 0);
      EXPECT_EQ(Probe(other.id(), data), 0U);
    };
    check();
    ASSERT_TRUE(donky_domain_checkpoint(owner.get(), nullptr));
    ASSERT_TRUE(donky_domain_reset(owner.get(), nullptr));
    check();
    Create(kMoreThanKeys);
    check();
  }
}

TEST_P(PublicImage, CannotBeChangedByItsDomain) {
  TestDomain domain(GetParam(), {.max_objects = 4, .public_image = true});
  const uint64_t page = PageDown(AddressOfCode(&domain));
  const auto ask = [&](uint64_t number, int third, int flags = 0) {
    return As(domain.id(), kSyscall, number, page, kPageSize, third, flags)
        .result();
  };
  for (int prot = 0; prot < 8; ++prot) {
    EXPECT_EQ(ask(SYS_mprotect, prot), -EPERM);
    EXPECT_EQ(ask(SYS_mmap, prot, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED),
              -EPERM);
  }
  EXPECT_EQ(ask(SYS_munmap, 0), -EPERM);
  EXPECT_EQ(ask(SYS_madvise, MADV_DONTNEED), -EPERM);
  EXPECT_EQ(ask(SYS_pkey_mprotect, PROT_READ | PROT_WRITE), -EPERM);
  const donky_id region =
      Do(domain.id(), kRegionCreate, Do(domain.id(), kKeyAlloc), 1);
  EXPECT_EQ(Try(domain.id(), kRegionAttach, region, page), DONKY_INVALID);
  EXPECT_EQ(Probe(domain.id(), page), DONKY_READ);
}

}  // namespace
}  // namespace donky::test

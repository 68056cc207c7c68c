// Domains that create domains: who controls them, and who pays for them.
#include <csignal>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Children);

Options Parent(uint32_t max_objects = 16, uint64_t memory_limit = 32 * kMiB) {
  return {.memory_limit = memory_limit, .max_objects = max_objects};
}

donky_id CreateChild(donky_id parent) {
  return Do(parent, kChildCreate, 0, kChildLimit);
}

bool Answers(donky_id domain) {
  return As(domain, kAdd).error.code == DONKY_OK;
}

TEST_P(Children, AreFreshAndApartFromTheirParent) {
  TestDomain parent(GetParam(), Parent());
  const uint64_t parents = parent.AddressOfGlobal();
  parent.Call(kWrite, {{parents, 1}}).value();
  const donky_id child = CreateChild(parent.id());
  EXPECT_EQ(Do(child, kSelf), child);
  EXPECT_EQ(Do(parent.id(), kSelf), parent.id());
  EXPECT_EQ(donky_self(), DONKY_HOST);
  const uint64_t childs = As(child, kAddresses).value();
  EXPECT_EQ(Do(parent.id(), kDcall, child, kRead, childs), 1234U);
  EXPECT_EQ(Probe(parent.id(), childs), 0U);

  EXPECT_EQ(Try(parent.id(), kDcall, child, kRead, parents), DONKY_FAULT);
  EXPECT_FALSE(Answers(child));
  EXPECT_EQ(parent.Call(kRead, {{parents}}).value(), 1U);
}

TEST_P(Children, ComeFromAnImageOnlyIfItWasLent) {
  TestDomain borrower(GetParam(), Parent());
  TestDomain other(GetParam(), Parent());
  donky_error error{};
  donky_image* opened = donky_image_open(
      (OutDirectory() + "/donky-strict-image").c_str(), &error);
  ASSERT_NE(opened, nullptr) << error.message;
  EXPECT_EQ(donky_image_lend(opened, kNobody, &error), 0U);
  const donky_id image = donky_image_lend(opened, borrower.id(), &error);
  donky_image_close(opened);

  const donky_id child = Do(borrower.id(), kChildCreate, image, kChildLimit);
  EXPECT_EQ(Do(borrower.id(), kDcall, child, 1 << 20), 1U << 20);
  EXPECT_EQ(Try(other.id(), kChildCreate, image, kChildLimit), DONKY_DENIED);
  EXPECT_EQ(Try(borrower.id(), kChildCreate, kNobody, kChildLimit),
            DONKY_DENIED);
}

TEST_P(Children, AreControlledByTheirAncestorsAlone) {
  TestDomain parent(GetParam(), Parent());
  const TestDomain stranger(GetParam(), Parent());
  const donky_id child = CreateChild(parent.id());
  const donky_id sibling = CreateChild(parent.id());
  const donky_id grandchild = CreateChild(child);
  for (const Entry entry :
       {kDomainFree, kDomainRelease, kDomainPin, kDomainSignal}) {
    for (const donky_id actor : {stranger.id(), sibling, grandchild}) {
      EXPECT_EQ(Try(actor, entry, child, SIGCHLD), DONKY_DENIED);
    }
    EXPECT_EQ(Try(child, entry, DONKY_HOST, SIGCHLD), DONKY_DENIED);
    EXPECT_EQ(Try(DONKY_HOST, entry, kNobody, SIGCHLD), DONKY_DENIED);
  }
  for (const donky_id actor : {donky_id{DONKY_HOST}, parent.id(), child}) {
    Do(actor, kDomainPin, grandchild, false);
    Do(actor, kDomainSignal, grandchild, SIGCHLD);
    Do(actor, kDcall, grandchild, kAdd);
  }
  EXPECT_NE(Try(DONKY_HOST, kDomainFree, DONKY_HOST), DONKY_OK);
}

TEST_P(Children, EndWithTheirCreatorAndNeverTheOtherWay) {
  TestDomain parent(GetParam(), Parent());
  const donky_id child = CreateChild(parent.id());
  const donky_id sibling = CreateChild(parent.id());
  const donky_id grandchild = CreateChild(child);
  Do(parent.id(), kDomainFree, child);
  EXPECT_FALSE(Answers(child));
  EXPECT_FALSE(Answers(grandchild));
  EXPECT_TRUE(Answers(sibling));
  EXPECT_EQ(Try(parent.id(), kDomainFree, child), DONKY_DENIED);
  EXPECT_GT(CreateChild(parent.id()), grandchild);

  parent.Call(kCrash, {{kIllegal}});
  EXPECT_FALSE(Answers(sibling));
}

TEST_P(Children, CanFreeThemselvesButNotReleaseThemselves) {
  TestDomain domain(GetParam());
  EXPECT_EQ(Try(domain.id(), kDomainRelease, domain.id()), DONKY_DENIED);
  EXPECT_EQ(domain.Call(kDomainFree, {{domain.id()}}).error.code,
            DONKY_DISPOSED);
  EXPECT_FALSE(domain.alive());
}

TEST_P(Children, OnceReleasedAnswerOnlyWhatTheyAllowed) {
  TestDomain parent(GetParam(), Parent());
  const donky_id vault = CreateChild(parent.id());
  const donky_id key = Do(vault, kKeyAlloc);
  Do(parent.id(), kDcallAllow, vault, kAdd, parent.id(), true);
  Do(parent.id(), kDcallAllow, vault, kAdd, DONKY_HOST, true);
  Do(parent.id(), kKeyAssign, key, parent.id(), 0);
  Do(parent.id(), kDomainRelease, vault);

  for (const donky_id actor : {donky_id{DONKY_HOST}, parent.id()}) {
    EXPECT_EQ(Do(actor, kDcall, vault, kAdd, 1, 2), 3U);
    EXPECT_EQ(Try(actor, kDcall, vault, kAddresses), DONKY_DENIED);
    EXPECT_EQ(Try(actor, kDcallAllow, vault, kRead, actor, true), DONKY_DENIED);
    EXPECT_EQ(Try(actor, kKeyAssign, key, actor, DONKY_READ), DONKY_DENIED);
    EXPECT_EQ(Try(actor, kDomainSignal, vault, SIGKILL), DONKY_DENIED);
    EXPECT_EQ(Try(actor, kDomainFree, vault), DONKY_DENIED);
  }
  // Releasing is no way to outlive the domain that pays.
  Do(DONKY_HOST, kDomainFree, parent.id());
  EXPECT_FALSE(Answers(vault));
}

TEST_P(Children, OfTheHostCanBeEndedByItEvenOnceReleased) {
  TestDomain vault(GetParam());
  Do(DONKY_HOST, kDcallAllow, vault.id(), kAdd, DONKY_HOST, true);
  donky_error error{};
  EXPECT_TRUE(donky_domain_checkpoint(vault.get(), &error));
  Do(DONKY_HOST, kDomainRelease, vault.id());
  EXPECT_EQ(vault.Call(kAdd, {{1, 2}}).value(), 3U);
  EXPECT_EQ(vault.Call(kAddresses).error.code, DONKY_DENIED);
  EXPECT_FALSE(donky_domain_set_filter(vault.id(), nullptr, &error));
  EXPECT_EQ(error.code, DONKY_DENIED);
  EXPECT_EQ(donky_image_lend(TestImage(), vault.id(), &error), 0U);
  for (const auto action : {donky_domain_checkpoint, donky_domain_reset}) {
    error = {};
    EXPECT_FALSE(action(vault.get(), &error));
    EXPECT_EQ(error.code, DONKY_DENIED);
  }
  donky_domain_end(vault.get(), DONKY_DISPOSED, "closed");
  EXPECT_FALSE(vault.alive());
}

TEST_P(Children, TakeTheirMemoryOutOfTheFamilys) {
  TestDomain parent(GetParam(), Parent(16, 16 * kMiB));
  const uint64_t before = parent.stats().memory;
  const donky_id child = CreateChild(parent.id());
  const donky_id grandchild = CreateChild(child);
  EXPECT_EQ(parent.stats().memory, before + 2 * kChildLimit);
  EXPECT_EQ(As(grandchild, kMemory).words.word[1], kChildLimit);
  EXPECT_EQ(As(grandchild, kAllocate, kChildLimit).value(), 0U);
  EXPECT_EQ(parent.Call(kAllocate, {{8 * kMiB}}).value(), 0U);
  for (const uint64_t limit : {8 * kMiB, kPageSize, ~uint64_t{0}}) {
    EXPECT_EQ(Try(child, kChildCreate, 0, limit), DONKY_MEMORY_LIMIT) << limit;
  }
  Do(parent.id(), kDomainFree, child);
  EXPECT_EQ(parent.stats().memory, before);
  EXPECT_NE(parent.Call(kAllocate, {{8 * kMiB}}).value(), 0U);
}

TEST_P(Children, ShareOneCountOfObjectsWithTheFamily) {
  const TestDomain childless(GetParam());
  EXPECT_EQ(Try(childless.id(), kChildCreate, 0, kChildLimit), DONKY_LIMIT);
  EXPECT_EQ(Try(childless.id(), kKeyAlloc), DONKY_LIMIT);

  const TestDomain parent(GetParam(), Parent(4));
  const donky_id child = CreateChild(parent.id());
  const donky_id key = Do(child, kKeyAlloc);
  Do(child, kRegionCreate, key, 1);
  Do(child, kDcallAllow, child, kAdd, childless.id(), true);
  for (const donky_id actor : {parent.id(), child}) {
    EXPECT_EQ(Try(actor, kChildCreate, 0, kChildLimit), DONKY_LIMIT);
    EXPECT_EQ(Try(actor, kKeyAlloc), DONKY_LIMIT);
    EXPECT_EQ(Try(actor, kRegionCreate, key, 1), DONKY_LIMIT);
    EXPECT_EQ(Try(actor, kDcallAllow, child, kRead, childless.id(), true),
              DONKY_LIMIT);
  }
  Do(parent.id(), kDomainFree, child);
  for (int i = 0; i < 4; ++i) Do(parent.id(), kKeyAlloc);
}

TEST_P(Children, HaveNoHost) {
  TestDomain parent(GetParam(), Parent());
  parent.host = [](donky_words* /*words*/) { ADD_FAILURE(); };
  const donky_id child = CreateChild(parent.id());
  EXPECT_NE(Try(child, kDcall, DONKY_HOST, 0), DONKY_OK);
  EXPECT_EQ(Try(parent.id(), kDcall, child, kCallHost), DONKY_FAULT);
}

TEST_P(Children, LeaveNothingBehind) {
  const auto raise_family = [] {
    const TestDomain parent(GetParam(), Parent());
    const donky_id child = CreateChild(CreateChild(parent.id()));
    Do(child, kRegionAttach, Do(child, kRegionCreate, Do(child, kKeyAlloc), 1));
    Do(DONKY_HOST, kDomainRelease, child);
  };
  raise_family();
  const size_t mappings = CountMappings();
  const size_t descriptors = CountDescriptors();
  for (int i = 0; i < 10; ++i) raise_family();
  EXPECT_LE(CountMappings(), mappings);
  EXPECT_EQ(CountDescriptors(), descriptors);
}

}  // namespace
}  // namespace donky::test

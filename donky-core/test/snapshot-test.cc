// Starting domains from a snapshot, and from a base image.
#include <sys/mman.h>
#include <sys/syscall.h>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Snapshots, {"spaces"});
BACKEND_SUITE(SnapshotsInProcess, {"keys", "pages", "riscv"});

using Taken = std::unique_ptr<donky_snapshot, void (*)(donky_snapshot*)>;

Taken Take(const TestDomain& domain) {
  donky_error error{};
  Taken snapshot(donky_domain_snapshot(domain.get(), &error),
                 donky_snapshot_free);
  EXPECT_NE(snapshot, nullptr) << error.message;
  return snapshot;
}

TEST_P(Snapshots, GiveEachCloneItsOwnCopyAndOutliveTheirDomain) {
  TestDomain source(GetParam());
  const donky_words places = source.Call(kAddresses).words;
  const uint64_t addresses[] = {places.word[0], places.word[1],
                                source.Call(kAllocate, {{4 * kMiB}}).value()};
  for (const uint64_t address : addresses) Write(source, address, 7);
  const uint64_t memory = source.stats().memory;
  Taken snapshot = Take(source);
  for (const uint64_t address : addresses) Write(source, address, 8);
  source.Destroy();

  TestDomain first(GetParam(), {.snapshot = snapshot.get()});
  for (const uint64_t address : addresses) Write(first, address, 9);
  const TestDomain second(GetParam(), {.snapshot = snapshot.get()});
  snapshot = nullptr;
  EXPECT_EQ(first.Call(kMemory).value(), memory);
  EXPECT_EQ(Do(second.id(), kSelf), second.id());
  for (const uint64_t address : addresses) {
    EXPECT_EQ(Read(first, address), 9U);
    EXPECT_EQ(Read(second, address), 7U);
  }
  EXPECT_TRUE(donky_domain_reset(first.get(), nullptr));
  for (const uint64_t address : addresses) EXPECT_EQ(Read(first, address), 7U);
}

TEST_P(Snapshots, LeaveTheCheckpointAlone) {
  TestDomain domain(GetParam());
  const uint64_t global = domain.AddressOfGlobal();
  Write(domain, global, 7);
  EXPECT_TRUE(donky_domain_checkpoint(domain.get(), nullptr));
  Write(domain, global, 8);
  Take(domain);
  EXPECT_EQ(Read(domain, global), 8U);
  EXPECT_TRUE(donky_domain_reset(domain.get(), nullptr));
  EXPECT_EQ(Read(domain, global), 7U);
}

TEST_P(Snapshots, HoldNoRegion) {
  const TestDomain source(GetParam());
  const Shared shared;
  const uint64_t view = shared.With(source.id());
  const TestDomain clone(GetParam(), {.snapshot = Take(source).get()});
  EXPECT_EQ(Probe(source.id(), view), kReadWrite);
  EXPECT_EQ(Probe(clone.id(), view), 0U);
}

TEST_P(Snapshots, LetACloneUseWhatWasInaccessible) {
  const TestDomain source(GetParam());
  const uint64_t reserved = MapPages(source.id(), 3 * kPageSize, PROT_NONE);
  const TestDomain clone(GetParam(), {.snapshot = Take(source).get()});
  const uint64_t middle = reserved + kPageSize;
  EXPECT_EQ(Probe(clone.id(), middle), 0U);
  EXPECT_EQ(
      As(clone.id(), kSyscall, SYS_mprotect, middle, kPageSize, kProtReadWrite)
          .result(),
      0);
  Write(clone, middle, 7);
  EXPECT_EQ(
      As(clone.id(), kSyscall, SYS_madvise, reserved, kPageSize, MADV_DONTNEED)
          .result(),
      0);
  EXPECT_EQ(Read(clone, middle), 7U);
  EXPECT_EQ(Probe(clone.id(), reserved), 0U);
  EXPECT_EQ(Probe(clone.id(), middle + kPageSize), 0U);
}

TEST_P(Snapshots, FitOnlyTheirOwnKind) {
  const Taken snapshot = Take(TestDomain(GetParam()));
  const donky_domain_options same{.isolation = "spaces",
                                  .helper_directory = OutDirectory().c_str(),
                                  .memory_limit = Options().memory_limit,
                                  .snapshot = snapshot.get()};
  const auto attempt = [&](auto change, const char* image = Options().image) {
    donky_domain_options options = same;
    change(options);
    donky_error error{};
    donky_domain_destroy(
        donky_domain_create(TestImage(image), &options, &error));
    return error.code;
  };
  EXPECT_EQ(attempt([](auto&) {}), DONKY_OK);
  EXPECT_EQ(attempt([](auto&) {}, "./donky-test-image"), DONKY_OK);
  EXPECT_EQ(attempt([](auto&) {}, "donky-filter-image"), DONKY_INVALID);
  EXPECT_EQ(attempt([](auto& o) { o.memory_limit /= 2; }), DONKY_INVALID);
  EXPECT_EQ(attempt([](auto& o) { o.address_space = 64 * kGiB; }),
            DONKY_INVALID);
  EXPECT_EQ(attempt([](auto& o) { o.argument = 1; }), DONKY_INVALID);
  EXPECT_EQ(attempt([](auto& o) { o.code_key = true; }), DONKY_INVALID);
  EXPECT_EQ(attempt([](auto& o) { o.isolation = "pages"; }), DONKY_INVALID);
}

TEST_P(Snapshots, ServeAsBaseImagesForOneKindEach) {
  TestDomain first(GetParam(), {.base_image = true});
  const uint64_t global = first.AddressOfGlobal();
  const uint64_t initial = Read(first, global);
  Write(first, global, initial + 1);
  TestDomain second(GetParam(), {.base_image = true});
  EXPECT_EQ(second.AddressOfGlobal(), global);
  EXPECT_EQ(Read(second, global), initial);
  EXPECT_FALSE(donky_domain_reset(second.get(), nullptr));

  TestDomain larger(GetParam(),
                    {.memory_limit = 17 * kMiB, .base_image = true});
  EXPECT_EQ(larger.Call(kMemory).words.word[1], 17 * kMiB);
  EXPECT_NE(TestDomain(GetParam()).AddressOfGlobal(), global);
}

TEST_P(SnapshotsInProcess, AreRefused) {
  const TestDomain domain(GetParam());
  donky_error error{};
  EXPECT_EQ(donky_domain_snapshot(domain.get(), &error), nullptr);
  EXPECT_EQ(error.code, DONKY_UNSUPPORTED);
  EXPECT_TRUE(domain.alive());
}

}  // namespace
}  // namespace donky::test

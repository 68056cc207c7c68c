// Returning a domain to an earlier state, with no trace of what came after.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>
#include <random>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Checkpoints);

donky_code Attempt(bool (*action)(donky_domain*, donky_error*),
                   const TestDomain& domain) {
  donky_error error{};
  const bool succeeded = action(domain.get(), &error);
  EXPECT_EQ(succeeded, error.code == DONKY_OK);
  return error.code;
}

void Checkpoint(const TestDomain& domain) {
  donky_error error{};
  EXPECT_TRUE(donky_domain_checkpoint(domain.get(), &error)) << error.message;
}

void Reset(const TestDomain& domain) {
  donky_error error{};
  EXPECT_TRUE(donky_domain_reset(domain.get(), &error)) << error.message;
}

void Ask(const TestDomain& domain, long number, uint64_t page,
         int argument = 0) {
  EXPECT_EQ(
      As(domain.id(), kSyscall, number, page, kPageSize, argument).result(), 0);
}

TEST_P(Checkpoints, BringBackDataTlsStackAndHeap) {
  TestDomain domain(GetParam());
  const donky_words places = domain.Call(kAddresses).words;
  const uint64_t addresses[] = {
      places.word[0], places.word[1], places.word[2] - 512 * kKiB,
      domain.Call(kAllocate, {{kMiB}}).value(),
      MapPages(domain.id(), kPageSize, kProtReadWrite)};
  // Zeros must come back too, even where the image's file has other bytes.
  for (const uint64_t saved : {7U, 0U, 9U}) {
    for (const uint64_t address : addresses) Write(domain, address, saved);
    Checkpoint(domain);
    for (int twice = 0; twice < 2; ++twice) {
      for (const uint64_t address : addresses) Write(domain, address, 8);
      Reset(domain);
      for (const uint64_t address : addresses)
        EXPECT_EQ(Read(domain, address), saved);
    }
  }
}

TEST_P(Checkpoints, UndoChangesToMappings) {
  TestDomain domain(GetParam());
  const uint64_t unmapped = MapPages(domain.id(), kPageSize, kProtReadWrite);
  const uint64_t closed = MapPages(domain.id(), kPageSize, kProtReadWrite);
  Write(domain, unmapped, 7);
  Write(domain, closed, 7);
  Ask(domain, SYS_mprotect, closed, PROT_NONE);
  EXPECT_EQ(Probe(domain.id(), closed), 0U);
  const uint64_t memory = domain.stats().memory;
  Checkpoint(domain);
  EXPECT_EQ(Probe(domain.id(), closed), 0U);

  const uint64_t later = MapPages(domain.id(), kMiB, kProtReadWrite);
  Write(domain, later, 8);
  Ask(domain, SYS_munmap, unmapped);
  Ask(domain, SYS_mprotect, closed, kProtReadWrite);
  Write(domain, closed, 8);
  Reset(domain);
  EXPECT_EQ(domain.stats().memory, memory);
  EXPECT_EQ(domain.Call(kMemory).value(), memory);
  EXPECT_EQ(Read(domain, unmapped), 7U);
  EXPECT_EQ(Probe(domain.id(), closed), 0U);
  Ask(domain, SYS_mprotect, closed, PROT_READ);
  EXPECT_EQ(Read(domain, closed), 7U);
  EXPECT_EQ(Probe(domain.id(), later), 0U);
  EXPECT_EQ(MapPages(domain.id(), kMiB, kProtReadWrite), later);
  EXPECT_EQ(Read(domain, later), 0U);
}

// Later resets keep the mappings of an earlier one, where they can.
TEST_P(Checkpoints, UndoRandomChangesAgainAndAgain) {
  constexpr uint64_t kPages = 12;
  const TestDomain domain(GetParam());
  const uint64_t area = MapPages(domain.id(), kPages * kPageSize, PROT_NONE);
  const auto page = [area](uint64_t i) { return area + i * kPageSize; };
  const int prots[] = {PROT_NONE, PROT_READ, kProtReadWrite};
  // The checkpoint's file has the first half, and nothing of the second.
  const auto saved = [](uint64_t i) { return i < kPages / 2 ? i + 1 : 0; };
  for (uint64_t i = 0; i < kPages; ++i) {
    if (saved(i) != 0) {
      Ask(domain, SYS_mprotect, page(i), kProtReadWrite);
      Write(domain, page(i), saved(i));
    }
    Ask(domain, SYS_mprotect, page(i), prots[i % 3]);
  }
  Probe(domain.id(), area);
  Checkpoint(domain);
  const uint64_t memory = domain.stats().memory;
  std::mt19937 random(6);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 40 && !HasFailure(); ++round) {
    for (uint64_t left = random() % 4; left > 0; --left) {
      const uint64_t at = page(random() % kPages);
      Ask(domain, SYS_mprotect, at, kProtReadWrite);
      Write(domain, at, 99);
      Ask(domain, SYS_mprotect, at, prots[random() % 3]);
      if (random() % 4 == 0) Ask(domain, SYS_madvise, at, MADV_DONTNEED);
    }
    if (random() % 4 == 0) Ask(domain, SYS_munmap, page(random() % kPages));
    Reset(domain);
    EXPECT_EQ(domain.stats().memory, memory);
    for (uint64_t i = 0; i < kPages; ++i) {
      const unsigned rights[] = {0, DONKY_READ, kReadWrite};
      EXPECT_EQ(Probe(domain.id(), page(i)), rights[i % 3]) << i;
      if (i % 3 == 0) Ask(domain, SYS_mprotect, page(i), PROT_READ);
      EXPECT_EQ(Read(domain, page(i)), saved(i)) << i;
    }
  }
}

// A space copies back only so many pages, and not in every reset.
TEST_P(Checkpoints, UndoScatteredAndLargeWrites) {
  constexpr uint64_t kPages = 3000;
  const TestDomain domain(GetParam(), {.memory_limit = 64 * kMiB});
  const uint64_t area =
      MapPages(domain.id(), kPages * kPageSize, kProtReadWrite);
  const auto page = [area](uint64_t i) { return area + i * kPageSize; };
  // The file has runs with short gaps, and long gaps between them.
  const auto saved = [](uint64_t i) { return i % 200 < 50 && i % 3 ? i : 0; };
  for (uint64_t i = 0; i < kPages; ++i) Write(domain, page(i), saved(i));
  Checkpoint(domain);
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 140 && !HasFailure(); ++round) {
    std::vector<uint64_t> written;
    for (uint64_t i = 0; i < kPages; ++i) {
      if (round == 2 || random() % (round == 3 ? 2 : 100) == 0)
        written.push_back(i);
    }
    for (const uint64_t i : written) Write(domain, page(i), ~0ULL);
    Reset(domain);
    for (const uint64_t i : written) EXPECT_EQ(Read(domain, page(i)), saved(i));
  }
}

TEST_P(Checkpoints, WaitForThreadsToEndAndResetsStopThem) {
  TestDomain domain(
      GetParam(),
      {.memory_limit = 64 * kMiB, .max_threads = 2, .timeout = 3 * kSecond});
  const Shared flags;
  const uint64_t spin = flags.With(domain.id());
  const uint64_t global = domain.AddressOfGlobal();
  Write(domain, global, 7);
  Do(domain.id(), kStartThread, kSleep, 50);
  Checkpoint(domain);
  for (int round = 0; round < 3; ++round) {
    Write(domain, global, 8);
    Do(domain.id(), kStartThread, kSleep, 1'000'000);
    Do(domain.id(), kStartThread, kSpinOn, spin);
    const uint64_t earlier = flags[1];
    ASSERT_TRUE(Eventually([&] { return flags[1] != earlier; }));
    if (round == 0) {
      EXPECT_EQ(Attempt(donky_domain_checkpoint, domain), DONKY_BUSY);
    }
    Reset(domain);
    const uint64_t spins = flags[1];
    EXPECT_EQ(Read(domain, global), 7U);
    Pause();
    EXPECT_EQ(flags[1], spins);
  }
}

TEST_P(Checkpoints, DoNotShowThroughDiscardedPages) {
  const TestDomain domain(GetParam());
  const uint64_t area = MapPages(domain.id(), 5 * kPageSize, kProtReadWrite);
  const auto page = [area](uint64_t i) { return area + i * kPageSize; };
  for (uint64_t i = 0; i < 5; ++i) Write(domain, page(i), 7);
  Checkpoint(domain);
  for (int twice = 0; twice < 2; ++twice) {
    Reset(domain);
    Ask(domain, SYS_madvise, page(1), MADV_DONTNEED);
    Ask(domain, SYS_munmap, page(2));
    for (const uint64_t at : {page(2), page(3)}) {
      EXPECT_EQ(As(domain.id(), kSyscall, SYS_mmap, at, kPageSize,
                   kProtReadWrite, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED)
                    .value(),
                at);
    }
    for (uint64_t i = 0; i < 5; ++i)
      EXPECT_EQ(Read(domain, page(i)), i % 4 == 0 ? 7U : 0U);
  }
}

TEST_P(Checkpoints, LeaveNoTraceInTheBridgeOrTheLastWords) {
  TestDomain domain(GetParam());
  Checkpoint(domain);
  const uint64_t data = domain.Call(kBridge).value();
  const uint64_t places[] = {data, data + kPageSize, data + 100 * kKiB};
  for (int twice = 0; twice < 2; ++twice) {
    for (const uint64_t at : places) Write(domain, at, 0x746572636573);
    // It spells "secret".
    EXPECT_EQ(
        As(domain.id(), kSyscall, SYS_write, STDERR_FILENO, data, 6).result(),
        6);
    Reset(domain);
    for (const uint64_t at : places) EXPECT_EQ(Read(domain, at), 0U);
  }
  const Reply end = domain.Call(kCrash, {{kAbort}});
  ExpectEnd(end, DONKY_FAULT, "my last");
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "secret", end.error.message);
}

TEST_P(Checkpoints, BringBackHandlersAndMasks) {
  const TestDomain domain(GetParam());
  As(domain.id(), kSetAction, SIGUSR1, kHandle).value();
  As(domain.id(), kBlock, SIGUSR2, true).value();
  Checkpoint(domain);
  As(domain.id(), kSetAction, SIGUSR1, kDefault).value();
  As(domain.id(), kBlock, SIGTERM, true).value();
  As(domain.id(), kRaise, SIGTERM, true).value();
  Reset(domain);
  EXPECT_EQ(As(domain.id(), kRaise, SIGUSR1).value(), 1U);
  EXPECT_EQ(As(domain.id(), kBlock, SIGUSR2, false).value(), 1U);
  EXPECT_EQ(As(domain.id(), kBlock, SIGTERM, false).value(), 0U);
}

TEST_P(Checkpoints, LeaveRegionsTheirContentsAndTheirPresentRights) {
  const TestDomain domain(GetParam());
  const Shared kept, revoked, freed, detached, later;
  const uint64_t in_kept = kept.With(domain.id());
  const uint64_t in_revoked = revoked.With(domain.id());
  const uint64_t in_freed = freed.With(domain.id());
  const uint64_t in_detached = detached.With(domain.id());
  Checkpoint(domain);
  const uint64_t in_later = later.With(domain.id());
  Write(domain, in_kept, 7);
  Do(domain.id(), kRegionDetach, detached.region);
  Do(DONKY_HOST, kKeyAssign, revoked.key, domain.id(), 0);
  Do(DONKY_HOST, kRegionFree, freed.region);
  Reset(domain);
  EXPECT_EQ(Read(domain, in_kept), 7U);
  Write(domain, in_kept, 8);
  EXPECT_EQ(kept[0], 8U);
  EXPECT_EQ(Probe(domain.id(), in_detached), kReadWrite);
  for (const uint64_t address : {in_revoked, in_freed}) {
    EXPECT_EQ(Probe(domain.id(), address), 0U);
  }
  EXPECT_NE(Try(domain.id(), kRegionDetach, later.region), DONKY_OK);
  // The probe's own page may have taken its place.
  later[0] = 9;
  uint64_t value = 0;
  Touch(domain.id(), in_later, false, &value);
  EXPECT_NE(value, 9U);
  // The views still follow their keys.
  Do(DONKY_HOST, kKeyAssign, detached.key, domain.id(), 0);
  EXPECT_EQ(Probe(domain.id(), in_detached), 0U);
}

TEST_P(Checkpoints, KeepTheDomainApartFromItsNeighbours) {
  TestDomain domain(GetParam());
  TestDomain neighbour(GetParam());
  Checkpoint(domain);
  Reset(domain);
  EXPECT_EQ(Probe(neighbour.id(), domain.AddressOfGlobal()), 0U);
  EXPECT_EQ(Probe(domain.id(), neighbour.AddressOfGlobal()), 0U);
  EXPECT_EQ(As(domain.id(), kSyscall, SYS_getppid).result(), -EPERM);
  const uint64_t code = domain.Call(kAddresses).words.word[3];
  EXPECT_EQ(Probe(domain.id(), code), DONKY_READ);
}

TEST_P(Checkpoints, AreRefusedWhereTheyCouldNotBeWhole) {
  TestDomain domain(GetParam());
  EXPECT_EQ(Attempt(donky_domain_reset, domain), DONKY_INVALID);
  Checkpoint(domain);
  for (const auto action : {donky_domain_checkpoint, donky_domain_reset}) {
    domain.host = [&](donky_words* words) {
      words->word[0] = Attempt(action, domain);
    };
    EXPECT_EQ(domain.Call(kCallHost).value(), DONKY_BUSY);
    const Spinner spinner(domain);
    EXPECT_EQ(Attempt(action, domain), DONKY_BUSY);
    for (const Options& options :
         {Options{.max_callers = 2}, Options{.max_objects = 1}}) {
      EXPECT_EQ(Attempt(action, TestDomain(GetParam(), options)),
                DONKY_UNSUPPORTED);
    }
  }
  domain.Call(kCrash, {{kIllegal}});
  EXPECT_EQ(Attempt(donky_domain_reset, domain), DONKY_DISPOSED);
  EXPECT_EQ(Attempt(donky_domain_checkpoint, domain), DONKY_DISPOSED);
}

TEST_P(Checkpoints, AreSafeBesideCallsAndChangesOfRights) {
  TestDomain domain(GetParam());
  const Shared shared;
  const uint64_t address = shared.With(domain.id());
  Checkpoint(domain);
  std::atomic<bool> done = false;
  auto others = InBackground([&] {
    for (unsigned i = 0; !done && !HasFailure(); ++i, usleep(100)) {
      const unsigned rights = i % 2 == 0 ? DONKY_READ : kReadWrite;
      Do(DONKY_HOST, kKeyAssign, shared.key, domain.id(), rights);
      EXPECT_EQ(Probe(domain.id(), address), rights);
    }
    return Reply{};
  });
  for (int resets = 0; resets < 50 && domain.alive(); usleep(100)) {
    resets += Attempt(donky_domain_reset, domain) == DONKY_OK;
  }
  done = true;
  std::ignore = others.get();
  EXPECT_TRUE(domain.alive());
}

TEST_P(Checkpoints, DoNotPileUp) {
  const TestDomain domain(GetParam());
  const auto cycle = [&] {
    Checkpoint(domain);
    As(domain.id(), kAllocate, 1000).value();
    Reset(domain);
  };
  cycle();
  const size_t mappings = CountMappings();
  const size_t descriptors = CountDescriptors();
  const uint64_t memory = domain.stats().memory;
  for (int i = 0; i < 20; ++i) cycle();
  EXPECT_LE(CountMappings(), mappings + 2);
  EXPECT_EQ(CountDescriptors(), descriptors);
  EXPECT_EQ(domain.stats().memory, memory);
}

}  // namespace
}  // namespace donky::test

#include "donky-core/monitor/address-space.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <random>

namespace donky {
namespace {

using Page = AddressSpace::Page;
using Verdict = AddressSpace::Verdict;

constexpr size_t kPages = 48;
constexpr size_t kLimitPages = 16;
constexpr size_t kMaxRegions = 14;
constexpr Range kArena{kGiB, kGiB + kPages * kPageSize};

enum Operation : uint8_t { kMap, kUnmap, kProtect, kDiscard, kPin };

// The same rules, one page at a time.
struct Model {
  std::vector<Page> pages = std::vector<Page>(kPages);

  size_t Charged() const {
    return static_cast<size_t>(std::ranges::count(pages, true, &Page::charged));
  }

  // With one for each side of the arena.
  size_t Regions() const {
    size_t regions = 2;
    for (size_t i = 0; i < kPages; ++i) {
      if (i == 0 || pages[i] != pages[i - 1]) regions++;
    }
    return regions;
  }

  static bool Change(Operation operation, int prot, Page* page) {
    const bool writable = (prot & PROT_WRITE) != 0;
    if (operation == kPin) {
      return !std::exchange(*page, {prot, true, writable, true}).mapped;
    }
    if (operation == kProtect) {
      const bool widens = (prot | page->prot) != page->prot;
      page->prot = prot;
      page->charged |= writable;
      return page->mapped && !(page->pinned && widens);
    }
    if (page->pinned) return false;
    if (operation == kMap) *page = {prot, true, writable};
    if (operation == kUnmap) *page = {};
    if (operation != kDiscard) return true;
    page->charged = (page->prot & PROT_WRITE) != 0;
    return page->mapped;
  }

  Verdict Apply(Operation operation, size_t first, size_t count, int prot) {
    Model next = *this;
    if (count == 0 || first + count > kPages) return Verdict::kDenied;
    for (size_t i = first; i < first + count; ++i) {
      if (!Change(operation, prot, &next.pages[i])) return Verdict::kDenied;
    }
    if (next.Charged() > kLimitPages) return Verdict::kOverMemoryLimit;
    if (next.Regions() > kMaxRegions) return Verdict::kTooManyRegions;
    *this = next;
    return Verdict::kDone;
  }

  bool IsFree(size_t first, size_t count) const {
    for (size_t i = first; i < first + count; ++i) {
      if (i >= kPages || pages[i].mapped) return false;
    }
    return true;
  }

  std::optional<uintptr_t> FindFree(size_t hint, size_t count) const {
    if (IsFree(hint, count)) return kArena.begin + hint * kPageSize;
    for (size_t first = kPages; first-- > 0;) {
      if (IsFree(first, count)) return kArena.begin + first * kPageSize;
    }
    return std::nullopt;
  }
};

Verdict Apply(AddressSpace* space, Operation operation, Range range, int prot) {
  if (operation == kMap) return space->Map(range, prot).verdict;
  if (operation == kUnmap) return space->Unmap(range).verdict;
  if (operation == kProtect) return space->Protect(range, prot).verdict;
  if (operation == kDiscard) return space->Discard(range).verdict;
  return space->Pin(range, prot).verdict;
}

TEST(AddressSpace, AgreesWithAModel) {
  std::map<Verdict, int> seen;
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    AddressSpace space(kArena, kLimitPages * kPageSize, kMaxRegions);
    Model model;
    for (int step = 0; step < 300; ++step) {
      const auto operation = step < 2 ? kPin : Operation(random() % kPin);
      const size_t first = random() % (kPages + 2);
      const size_t count = random() % 9;
      const int prot = std::array{PROT_NONE, PROT_READ,
                                  PROT_READ | PROT_WRITE}[random() % 3];
      const uintptr_t begin = kArena.begin + first * kPageSize;
      const Verdict verdict = model.Apply(operation, first, count, prot);
      seen[verdict]++;
      ASSERT_EQ(
          Apply(&space, operation, {begin, begin + count * kPageSize}, prot),
          verdict);
      ASSERT_EQ(space.charged(), model.Charged() * kPageSize);
      ASSERT_EQ(space.regions(), model.Regions());
      for (size_t i = 0; i < kPages; ++i) {
        ASSERT_TRUE(space.At(kArena.begin + i * kPageSize) == model.pages[i]);
      }
      ASSERT_EQ(space.FindFree(begin, (count + 1) * kPageSize),
                model.FindFree(first, count + 1));
    }
  }
  EXPECT_EQ(seen.size(), 4U);
}

TEST(AddressSpace, DeniesRangesThatAreNotWholePagesOfTheArena) {
  AddressSpace space(kArena, kGiB, kMaxRegions);
  for (const Range range : {Range{kArena.begin - kPageSize, kArena.end},
                            Range{kArena.begin + 1, kArena.end},
                            Range{kArena.begin, kArena.end - 1},
                            Range{kArena.begin + kPageSize, 0}}) {
    EXPECT_EQ(space.Map(range, PROT_READ).verdict, Verdict::kDenied);
  }
  EXPECT_EQ(space.Map(kArena, PROT_READ).verdict, Verdict::kDone);
}

}  // namespace
}  // namespace donky

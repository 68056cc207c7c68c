#include "donky-core/monitor/address-space.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <random>
#include <span>

namespace donky {
namespace {

using Page = AddressSpace::Page;
using Use = AddressSpace::Use;
using Verdict = AddressSpace::Verdict;

constexpr size_t kPages = 48;
constexpr size_t kLimitPages = 16;
constexpr size_t kMaxRegions = 16;
constexpr size_t kMaxPieces = 10;
constexpr Range kArena{kGiB, kGiB + kPages * kPageSize};

struct Change {
  enum Kind : uint8_t { kMap, kUnmap, kProtect, kDiscard, kPlace } kind;
  size_t first;
  size_t count;
  // Only kPlace uses more than its protection.
  Page page;

  Range range() const {
    return {kArena.begin + first * kPageSize,
            kArena.begin + (first + count) * kPageSize};
  }
};

// The same rules, one page at a time.
struct Model {
  std::vector<Page> pages = std::vector<Page>(kPages);
  uint64_t last_piece = 0;

  size_t Charged() const {
    return static_cast<size_t>(std::ranges::count(pages, true, &Page::charged));
  }

  // How often it differs from one page to the next, from outside to outside.
  size_t Edges(auto property) const {
    const Page outside{Use::kLocked};
    size_t edges = 0;
    for (size_t i = 0; i <= kPages; ++i) {
      edges += std::invoke(property, i == 0 ? outside : pages[i - 1]) !=
               std::invoke(property, i == kPages ? outside : pages[i]);
    }
    return edges;
  }
  size_t Regions() const { return 1 + Edges(std::identity()); }
  size_t Pieces() const { return Edges(&Page::piece); }

  static bool ChangePage(const Change& change, Page* page) {
    const int prot =
        change.kind == Change::kDiscard ? page->prot : change.page.prot;
    const bool writable = (prot & PROT_WRITE) != 0;
    const Page old = *page;
    switch (change.kind) {
      case Change::kPlace:
        *page = change.page;
        return true;
      case Change::kProtect:
        page->prot = prot;
        page->charged |= writable;
        return old.use == Use::kOwn ||
               (old.use == Use::kPinned && (prot | old.prot) == old.prot);
      case Change::kUnmap:
        *page = {.piece = old.piece};
        break;
      default:
        *page = {Use::kOwn, prot, writable, false, false, old.piece};
    }
    return old.use == Use::kOwn ||
           (old.use == Use::kFree && change.kind != Change::kDiscard);
  }

  AddressSpace::Effect Apply(const Change& change) {
    if (change.count == 0 || change.first + change.count > kPages) return {};
    Model next = *this;
    const auto span = std::span(next.pages).subspan(change.first, change.count);
    AddressSpace::Effect effect{Verdict::kDone};
    effect.replaced = change.kind == Change::kPlace ||
                      (change.kind != Change::kProtect &&
                       std::ranges::any_of(span, &Page::from_file));
    if (effect.replaced) next.last_piece++;
    for (Page& page : span) {
      const Page old = page;
      if (!ChangePage(change, &page)) return {};
      if (effect.replaced) page.piece = next.last_piece;
      effect.protection_changed |= page.prot != old.prot;
      effect.held_data |= old.charged;
    }
    if (next.Regions() > kMaxRegions) return {Verdict::kTooManyRegions};
    if (next.Pieces() > kMaxPieces) return {Verdict::kTooManyPieces};
    if (next.Charged() > kLimitPages) return {Verdict::kOverMemoryLimit};
    *this = next;
    return effect;
  }

  bool IsFree(size_t first, size_t count) const {
    for (size_t i = first; i < first + count; ++i) {
      if (i >= kPages || pages[i].use != Use::kFree) return false;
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

Change RandomChange(std::mt19937& random) {
  const int prot =
      std::array{PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE}[random() % 3];
  const Use use = std::array{Use::kOwn, Use::kOwn, Use::kPinned,
                             Use::kLocked}[random() % 4];
  return {random() % 10 == 0 ? Change::kPlace
                             : static_cast<Change::Kind>(random() % 4),
          random() % (kPages + 2),
          random() % 9,
          {use, prot, (prot & PROT_WRITE) != 0, use == Use::kOwn}};
}

AddressSpace::Effect Apply(AddressSpace* space, const Change& change) {
  const Range range = change.range();
  const int prot = change.page.prot;
  if (change.kind == Change::kMap) return space->Map(range, prot);
  if (change.kind == Change::kUnmap) return space->Unmap(range);
  if (change.kind == Change::kProtect) return space->Protect(range, prot);
  if (change.kind == Change::kDiscard) return space->Discard(range);
  return {space->Place(range, change.page)};
}

// Pieces may have other numbers, so long as they meet in the same places.
void ExpectSamePages(const AddressSpace& space, const Model& model) {
  for (size_t i = 0; i < kPages; ++i) {
    const uintptr_t address = kArena.begin + i * kPageSize;
    Page page = space.At(address);
    if (i > 0) {
      ASSERT_EQ(page.piece == space.At(address - 1).piece,
                model.pages[i].piece == model.pages[i - 1].piece);
    }
    page.piece = model.pages[i].piece;
    ASSERT_TRUE(page == model.pages[i]) << "page " << i;
  }
}

TEST(AddressSpace, AgreesWithAModel) {
  std::map<Verdict, int> seen;
  const auto memory = std::make_shared<Account>(kLimitPages * kPageSize);
  const auto pieces = std::make_shared<Account>(kMaxPieces);
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    AddressSpace space(kArena, kMaxRegions, Reservation(memory),
                       Reservation(pieces));
    Model model;
    for (int step = 0; step < 200; ++step) {
      const Change change = RandomChange(random);
      const AddressSpace::Effect expected = model.Apply(change);
      const AddressSpace::Effect effect = Apply(&space, change);
      seen[expected.verdict]++;
      ASSERT_EQ(effect.verdict, expected.verdict);
      if (effect.verdict == Verdict::kDone && change.kind != Change::kPlace) {
        ASSERT_EQ(effect.protection_changed, expected.protection_changed);
        ASSERT_EQ(effect.held_data, expected.held_data);
        ASSERT_EQ(effect.replaced, expected.replaced);
      }
      ASSERT_EQ(memory->used(), model.Charged() * kPageSize);
      ASSERT_EQ(pieces->used(), model.Pieces());
      ASSERT_EQ(space.regions(), model.Regions());
      ASSERT_NO_FATAL_FAILURE(ExpectSamePages(space, model));
      ASSERT_EQ(
          space.FindFree(change.range().begin, (change.count + 1) * kPageSize),
          model.FindFree(change.first, change.count + 1));
    }
  }
  EXPECT_EQ(seen.size(), 5U);
  EXPECT_EQ(memory->used() + pieces->used(), 0U);
}

TEST(AddressSpace, DeniesRangesThatAreNotWholePagesOfTheArena) {
  AddressSpace space(kArena, kMaxRegions, {});
  for (const Range range : {Range{kArena.begin - kPageSize, kArena.end},
                            Range{kArena.begin + 1, kArena.end},
                            Range{kArena.begin, kArena.end - 1},
                            Range{kArena.begin + kPageSize, 0}}) {
    EXPECT_EQ(space.Map(range, PROT_READ).verdict, Verdict::kDenied);
    EXPECT_FALSE(space.IsReplaceable(range));
  }
  EXPECT_EQ(space.Map(kArena, PROT_READ).verdict, Verdict::kDone);
}

}  // namespace
}  // namespace donky

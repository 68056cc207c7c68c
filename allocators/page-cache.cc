#include "allocators/page-cache.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

#include "donky/guest.h"

namespace donky {
namespace {

using Page = PageCache::Page;

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kPagesPerHugePage = kHugePageSize / kPageSize;
// A call that has taken this much is likely to take more.
constexpr size_t kQuickGrowth = kMiB / 2;
// A huge page takes up to 2 ms to clear under a hypervisor, which is too long
// for a call that would use little of it.
constexpr size_t kHugeGrowth = 8 * kMiB;
constexpr size_t kLongestStep = 8 * kMiB;
constexpr size_t kMostSpare = 64 * kMiB;

// For all the caches.
std::mutex mutex;
PageCache* first = nullptr;
std::atomic<size_t> all_spare = 0;
// The bytes that this call has been the first to use.
std::atomic<size_t> growth = 0;

bool IsSpare(Page page) { return page == Page::kZeros || page == Page::kStale; }

bool IsNearLimit(size_t more) {
  return donky_memory_used() + more > donky_memory_limit() / 4 * 3;
}

bool MayKeep(size_t more) {
  return all_spare + more <= std::min(donky_memory_limit() / 4, kMostSpare);
}

// It passes by memory-calls.cc.
bool Call(long number, const char* address, size_t size, long a, long b = 0) {
  return donky_syscall(number, reinterpret_cast<long>(address),
                       static_cast<long>(size), a, b, -1, 0) >= 0;
}

}  // namespace

void PageCache::Cover(char* begin, std::span<Page> pages, Reuse reuse) {
  const std::scoped_lock lock(mutex);
  begin_ = begin;
  pages_ = pages;
  reuse_ = reuse;
  next_ = first;
  first = this;
}

size_t PageCache::Holds(const void* address, size_t size) const {
  const size_t offset = reinterpret_cast<uintptr_t>(address) -
                        reinterpret_cast<uintptr_t>(begin_);
  const size_t all = pages_.size() * kPageSize;
  return offset < all ? std::min(size, all - offset) : 0;
}

bool PageCache::Commit(void* address, size_t size) {
  const std::scoped_lock lock(mutex);
  return Use(RunOf(address, size));
}

void PageCache::Release(void* address, size_t size) {
  const std::scoped_lock lock(mutex);
  const Run run = RunOf(address, size);
  const size_t used = BytesOf(Page::kUsed, run);
  if (used == 0) return;
  if ((IsNearLimit(0) || !MayKeep(used)) && Close(run)) return;
  for (size_t page = run.begin; page < run.end; ++page) {
    if (pages_[page] == Page::kUsed) pages_[page] = Page::kStale;
  }
  spare_ += used;
  all_spare += used;
}

void PageCache::Prepare(size_t size) {
  const std::scoped_lock lock(mutex);
  growth = 0;
  const Run run = RunOf(begin_, size);
  const size_t extra = BytesOf(Page::kInaccessible, run);
  if (MayKeep(extra) && !IsNearLimit(2 * extra)) Open(run);
}

void PageCache::PrepareAll(size_t size) {
  const std::scoped_lock lock(mutex);
  for (PageCache* cache = first; cache != nullptr; cache = cache->next_) {
    Run run{0, 0};
    size_t extra = 0;
    while (extra < size && run.end < cache->pages_.size()) {
      if (cache->pages_[run.end++] == Page::kInaccessible) extra += kPageSize;
    }
    if (MayKeep(extra) && !IsNearLimit(2 * extra)) cache->Open(run);
  }
}

void* PageCache::Allocate(size_t size, size_t alignment) {
  const std::scoped_lock lock(mutex);
  const size_t count = RunOf(begin_, size).end;
  for (Run run{0, count}; run.end <= pages_.size();) {
    const auto* used = static_cast<Page*>(
        memrchr(&pages_[run.begin], static_cast<int>(Page::kUsed), count));
    if (used == nullptr) return Use(run) ? AddressOf(run.begin) : nullptr;
    run.begin = __builtin_align_up(
        static_cast<size_t>(used - pages_.data()) + 1, alignment / kPageSize);
    run.end = run.begin + count;
  }
  return nullptr;
}

size_t PageCache::SpareBytes() { return all_spare; }

void PageCache::Trim() {
  const std::scoped_lock lock(mutex);
  CloseAllSpare();
}

void PageCache::MakeRoom(size_t size) {
  if (all_spare != 0 && IsNearLimit(size)) Trim();
}

void PageCache::Settle(size_t keep) {
  growth.store(0, std::memory_order_relaxed);
  if (all_spare <= keep) return;
  const std::scoped_lock lock(mutex);
  for (PageCache* cache = first; cache != nullptr; cache = cache->next_) {
    if (cache->spare_ > keep) cache->CloseSpare();
  }
}

PageCache::Run PageCache::RunOf(const void* address, size_t size) const {
  const auto offset =
      static_cast<size_t>(static_cast<const char*>(address) - begin_);
  return {offset / kPageSize, (offset + size + kPageSize - 1) / kPageSize};
}

size_t PageCache::BytesOf(Page kind, Run run) const {
  const auto pages = pages_.subspan(run.begin, run.end - run.begin);
  return static_cast<size_t>(std::ranges::count(pages, kind)) * kPageSize;
}

void PageCache::Set(Run run, Page kind) {
  const size_t before = BytesOf(Page::kZeros, run) + BytesOf(Page::kStale, run);
  const size_t change = (IsSpare(kind) ? run.bytes() : 0) - before;
  std::ranges::fill(pages_.subspan(run.begin, run.end - run.begin), kind);
  spare_ += change;
  all_spare += change;
}

// How far to open, for a run with `missing` bytes that are inaccessible.
size_t PageCache::EndOfStep(Run run, size_t missing) const {
  const size_t grown = growth + missing;
  size_t end = run.end;
  if (grown >= kQuickGrowth)
    end += std::clamp(grown, kMiB, kLongestStep) / kPageSize;
  end = __builtin_align_up(end, kPagesPerHugePage);
  // Some machines use huge pages unasked, but only if all 2 MiB are writable.
  if (grown < kQuickGrowth) end--;
  end = std::clamp(end, run.end, pages_.size());
  const size_t extra = (end - run.end) * kPageSize;
  // At twice the distance, so that the next step does not undo this one.
  if (!MayKeep(extra) || IsNearLimit(missing + 2 * extra)) return run.end;
  return end;
}

bool PageCache::Open(Run run) {
  if (!Call(SYS_mprotect, AddressOf(run.begin), run.bytes(),
            PROT_READ | PROT_WRITE)) {
    return false;
  }
  const size_t opened = BytesOf(Page::kInaccessible, run);
  std::ranges::replace(pages_.subspan(run.begin, run.end - run.begin),
                       Page::kInaccessible, Page::kZeros);
  spare_ += opened;
  all_spare += opened;
  frontier_ = std::max(frontier_, run.end);
  return true;
}

bool PageCache::Use(Run run) {
  if (const size_t missing = BytesOf(Page::kInaccessible, run)) {
    if (IsNearLimit(missing)) CloseAllSpare();
    const Run step{run.begin, EndOfStep(run, missing)};
    if (!Open(step) && (step.end == run.end || !Open(run))) return false;
  }
  const size_t fresh = BytesOf(Page::kZeros, run);
  const size_t before = growth.fetch_add(fresh);
  if (before < kHugeGrowth && before + fresh >= kHugeGrowth) AskForHugePages();
  for (size_t page = run.begin; reuse_ == kZeroed && page < run.end; ++page) {
    if (pages_[page] == Page::kStale) memset(AddressOf(page), 0, kPageSize);
  }
  Set(run, Page::kUsed);
  return true;
}

void PageCache::AskForHugePages() {
  for (const PageCache* cache = first; cache != nullptr; cache = cache->next_) {
    Call(SYS_madvise, cache->begin_, cache->pages_.size() * kPageSize,
         MADV_HUGEPAGE);
  }
}

// It fails if the domain would have too many mappings.
bool PageCache::Close(Run run) {
  if (!Call(SYS_mmap, AddressOf(run.begin), run.bytes(), PROT_NONE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED)) {
    return false;
  }
  Set(run, Page::kInaccessible);
  return true;
}

// One message covers all that lies between two pages in use.
void PageCache::CloseSpare() {
  for (size_t page = 0; spare_ != 0 && page < frontier_; ++page) {
    if (!IsSpare(pages_[page])) continue;
    Run run{page, page};
    for (; page < frontier_ && pages_[page] != Page::kUsed; ++page) {
      if (IsSpare(pages_[page])) run.end = page + 1;
    }
    Close(run);
  }
}

void PageCache::CloseAllSpare() {
  for (PageCache* cache = first; cache != nullptr; cache = cache->next_) {
    cache->CloseSpare();
  }
}

}  // namespace donky

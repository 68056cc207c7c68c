// Keeps the pages of one range writable when they fall out of use.
//
// Each change to a domain's pages is a message to the monitor, and each page
// that comes back costs a fault. So a page that is released stays charged, as a
// *spare* page, and a cache that must grow takes more than it was asked for. A
// call that grows by many megabytes gets huge pages.
//
// Spare pages never stand in the way of the limit: there are none once three
// quarters of it are charged. Any thread may call these functions, and none of
// them calls malloc().
#ifndef DONKY_ALLOCATORS_PAGE_CACHE_H_
#define DONKY_ALLOCATORS_PAGE_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace donky {

constexpr size_t kPageSize = 4096;
constexpr size_t kHugePageSize = size_t{2} << 20;

class PageCache {
 public:
  enum class Page : uint8_t { kInaccessible, kZeros, kStale, kUsed };
  // What a page holds when it is committed again.
  enum Reuse : uint8_t { kAsItWas, kZeroed };

  // Takes over a reserved, inaccessible page from `begin` for each of `pages`,
  // which must be zeros.
  void Cover(char* begin, std::span<Page> pages, Reuse reuse);

  // How many of the `size` bytes from `address` are the cache's. It is 0 if the
  // first is not.
  size_t Holds(const void* address, size_t size) const;

  // For whole pages that the cache holds.
  bool Commit(void* address, size_t size);
  void Release(void* address, size_t size);

  // Opens the first `size` bytes ahead of need, unless the limit is near.
  void Prepare(size_t size);

  // Opens the next `size` bytes that each cache would, unless the limit is
  // near.
  static void PrepareAll(size_t size);

  // Commits the lowest unused pages that fit, or returns null. The cache must
  // itself begin on a multiple of `alignment`.
  void* Allocate(size_t size, size_t alignment = kPageSize);

  // In all the caches.
  static size_t SpareBytes();
  // Gives back all spare pages.
  static void Trim();
  // Does so if `size` more bytes would come near the limit.
  static void MakeRoom(size_t size);
  // For the end of a call. Growth starts again in small steps, and a cache with
  // more than `keep` spare bytes gives them all back.
  static void Settle(size_t keep);

 private:
  // Pages, by their indices.
  struct Run {
    size_t begin;
    size_t end;

    size_t bytes() const { return (end - begin) * kPageSize; }
  };

  Run RunOf(const void* address, size_t size) const;
  char* AddressOf(size_t page) const { return begin_ + page * kPageSize; }
  size_t BytesOf(Page kind, Run run) const;
  void Set(Run run, Page kind);
  size_t EndOfStep(Run run, size_t missing) const;
  bool Open(Run run);
  bool Use(Run run);
  static void AskForHugePages();
  bool Close(Run run);
  void CloseSpare();
  static void CloseAllSpare();

  char* begin_ = nullptr;
  std::span<Page> pages_;
  Reuse reuse_ = kAsItWas;
  // No page from here on has ever been accessible.
  size_t frontier_ = 0;
  size_t spare_ = 0;
  PageCache* next_ = nullptr;
};

}  // namespace donky

#endif  // DONKY_ALLOCATORS_PAGE_CACHE_H_

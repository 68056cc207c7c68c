// V8's pages outside its sandbox: code, Wasm code and the trusted space.
#ifndef DONKY_ALLOCATORS_PAGE_ALLOCATOR_H_
#define DONKY_ALLOCATORS_PAGE_ALLOCATOR_H_

#include "v8-platform.h"

namespace donky {

// Every page comes from the domain's arena, and is charged from when it is made
// writable until it is made inaccessible. Code pages are committed one at a
// time, through RecommitPages() (see v8-patches/).
class PageAllocator : public v8::PageAllocator {
 public:
  size_t AllocatePageSize() override { return kPageSize; }
  size_t CommitPageSize() override { return kPageSize; }

  // The monitor chooses addresses.
  void SetRandomMmapSeed(int64_t /*seed*/) override {}
  void* GetRandomMmapAddr() override { return nullptr; }

  using v8::PageAllocator::AllocatePages;
  void* AllocatePages(void* hint, size_t size, size_t alignment,
                      Permission permission) override;
  bool FreePages(void* address, size_t size) override;
  bool ReleasePages(void* address, size_t size, size_t new_size) override;
  bool SetPermissions(void* address, size_t size,
                      Permission permission) override;
  bool RecommitPages(void* address, size_t size,
                     Permission permission) override;
  bool DiscardSystemPages(void* address, size_t size) override;
  bool DecommitPages(void* address, size_t size) override;

 private:
  static constexpr size_t kPageSize = 4096;
};

}  // namespace donky

#endif  // DONKY_ALLOCATORS_PAGE_ALLOCATOR_H_

#include "allocators/page-allocator.h"

#include <sys/mman.h>

#include "allocators/code-allocator.h"

namespace donky {
namespace {

int ProtOf(v8::PageAllocator::Permission permission) {
  switch (permission) {
    case v8::PageAllocator::kRead:
      return PROT_READ;
    case v8::PageAllocator::kReadWrite:
      return PROT_READ | PROT_WRITE;
    case v8::PageAllocator::kReadExecute:
      return PROT_READ | PROT_EXEC;
    case v8::PageAllocator::kReadWriteExecute:
      return PROT_READ | PROT_WRITE | PROT_EXEC;
    case v8::PageAllocator::kNoAccess:
    case v8::PageAllocator::kNoAccessWillJitLater:
      break;
  }
  return PROT_NONE;
}

void* Reserve(void* hint, size_t size, int flags) {
  return mmap(hint, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1,
              0);
}

}  // namespace

void* PageAllocator::AllocatePages(void* hint, size_t size, size_t alignment,
                                   Permission permission) {
  // Only the aligned part is made accessible, so the padding is never charged.
  const size_t padding = alignment - kPageSize;
  void* reserved =
      Reserve(__builtin_align_down(hint, alignment), size + padding, 0);
  if (reserved == MAP_FAILED) return nullptr;
  char* pages = static_cast<char*>(__builtin_align_up(reserved, alignment));
  const auto before = static_cast<size_t>(pages - static_cast<char*>(reserved));
  if (before != 0) munmap(reserved, before);
  if (before != padding) munmap(pages + size, padding - before);
  if (permission == kNoAccessWillJitLater) code::Reserve(pages, size);
  if (ProtOf(permission) == PROT_NONE ||
      SetPermissions(pages, size, permission)) {
    return pages;
  }
  FreePages(pages, size);
  return nullptr;
}

bool PageAllocator::FreePages(void* address, size_t size) {
  code::Forget(address, size);
  return munmap(address, size) == 0;
}

bool PageAllocator::ReleasePages(void* address, size_t size, size_t new_size) {
  return FreePages(static_cast<char*>(address) + new_size, size - new_size);
}

bool PageAllocator::SetPermissions(void* address, size_t size,
                                   Permission permission) {
  if (permission == kReadWriteExecute) return code::Commit(address, size);
  const int prot = ProtOf(permission);
  if (prot == PROT_NONE) return DecommitPages(address, size);
  code::Forget(address, size);
  return mprotect(address, size, prot) == 0;
}

bool PageAllocator::RecommitPages(void* address, size_t size,
                                  Permission permission) {
  return SetPermissions(address, size, permission);
}

bool PageAllocator::DiscardSystemPages(void* address, size_t size) {
  return madvise(address, size, MADV_DONTNEED) == 0;
}

bool PageAllocator::DecommitPages(void* address, size_t size) {
  code::Forget(address, size);
  return Reserve(address, size, MAP_FIXED) == address;
}

}  // namespace donky

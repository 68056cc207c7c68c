// The memory of ArrayBuffers and of WebAssembly. It is inside V8's sandbox, if
// V8 has one.
#ifndef DONKY_ALLOCATORS_BUFFER_ALLOCATOR_H_
#define DONKY_ALLOCATORS_BUFFER_ALLOCATOR_H_

#include <atomic>
#include <memory>

#include "allocators/page-cache.h"
#include "v8-array-buffer.h"

namespace donky {

// A buffer that does not fit is refused while the rest of V8 still has room. V8
// then collects garbage and tries again, and at last throws a RangeError.
// Create it after V8::Initialize().
class BufferAllocator final : public v8::ArrayBuffer::Allocator {
 public:
  BufferAllocator();

  void* Allocate(size_t size) override;
  void* AllocateUninitialized(size_t size) override { return Allocate(size); }
  void Free(void* data, size_t size) override;
  v8::PageAllocator* GetPageAllocator() override {
    return pool_->GetPageAllocator();
  }

  // In the buffers that have not been freed.
  size_t bytes() const { return bytes_; }

 private:
  void* Find(size_t size);

  std::atomic<size_t> bytes_ = 0;
  // For small buffers. It stays charged for the holes between them, so large
  // ones get pages of their own.
  std::unique_ptr<Allocator> pool_{NewDefaultAllocator()};
  size_t pooled_ = 0;
  size_t peak_pooled_ = 0;
  PageCache large_;
};

}  // namespace donky

#endif  // DONKY_ALLOCATORS_BUFFER_ALLOCATOR_H_

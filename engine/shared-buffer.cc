#include "engine/shared-buffer.h"

#include <map>

namespace donky {
namespace {

// A region stays attached for the life of the domain.
std::map<donky_id, void*> attached;

// V8 takes a buffer only if it lies inside its sandbox.
void* Attach(donky_id region, size_t size) {
  if (attached.contains(region)) return attached[region];
  v8::PageAllocator* pages =
      v8::Isolate::GetCurrent()->GetArrayBufferAllocator()->GetPageAllocator();
  void* at = pages->AllocatePages(nullptr, size, pages->AllocatePageSize(),
                                  v8::PageAllocator::kNoAccess);
  if (at == nullptr) return nullptr;
  donky_view view;
  if (donky_region_attach(region, at, &view, nullptr)) {
    return attached[region] = at;
  }
  pages->FreePages(at, size);
  return nullptr;
}

size_t SizeOf(Value lengths, uint32_t index) {
  return static_cast<size_t>(
      ElementOf(lengths, index).As<v8::Number>()->Value());
}

}  // namespace

v8::MaybeLocal<v8::Value> ShareRegion(donky_id region, Value name,
                                      Value lengths) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  void* data = Attach(region, SizeOf(lengths, 0));
  if (data == nullptr) {
    ThrowRangeError("The tenant has no room for this shared buffer.");
    return {};
  }
  const Value buffer = v8::SharedArrayBuffer::New(
      isolate,
      v8::SharedArrayBuffer::NewBackingStore(
          data, SizeOf(lengths, 1), v8::BackingStore::EmptyDeleter, nullptr));
  const v8::Local<v8::Context> context = CurrentContext();
  if (context->Global()->Set(context, name, buffer).IsNothing()) return {};
  return v8::Undefined(isolate);
}

}  // namespace donky

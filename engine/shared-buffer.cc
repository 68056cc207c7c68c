#include "engine/shared-buffer.h"

#include <map>

#include "engine/reader.h"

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

}  // namespace

MaybeValue AttachRegion(double region, double size, double length) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  constexpr double kMost = 0x1p32;
  const bool sane = region > 0 && region < 0x1p53 && length > 0 &&
                    length <= size && size <= kMost;
  void* data =
      sane ? Attach(static_cast<donky_id>(region), static_cast<size_t>(size))
           : nullptr;
  if (data == nullptr) {
    ThrowRangeError("The tenant has no room for this shared buffer.");
    return {};
  }
  return v8::SharedArrayBuffer::New(
      isolate, v8::SharedArrayBuffer::NewBackingStore(
                   data, static_cast<size_t>(length),
                   v8::BackingStore::EmptyDeleter, nullptr));
}

v8::MaybeLocal<v8::Value> ShareRegion(donky_id region, Value name,
                                      Value lengths) {
  String key;
  double size = 0;
  double length = 0;
  Value buffer;
  if (!Read(name, &key) || !ReadElements(lengths, &size, &length) ||
      !AttachRegion(static_cast<double>(region), size, length)
           .ToLocal(&buffer)) {
    return {};
  }
  const v8::Local<v8::Context> context = CurrentContext();
  const v8::Local<v8::Object> global = context->Global();
  // A `var` can only be set, and a setter on a prototype must not run.
  const v8::Maybe<bool> done =
      global->HasOwnProperty(context, key).FromMaybe(false)
          ? global->Set(context, key, buffer)
          : global->CreateDataProperty(context, key, buffer);
  if (done.IsNothing()) return {};
  return v8::Undefined(v8::Isolate::GetCurrent());
}

}  // namespace donky

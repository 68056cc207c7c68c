#include "engine/code-cache.h"

#include "engine/reader.h"

namespace donky {
namespace {

v8::Local<v8::Private> BytesKey() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  static const v8::Eternal<v8::Private> key(isolate, v8::Private::New(isolate));
  return key.Get(isolate);
}

}  // namespace

v8::MaybeLocal<v8::Object> CodeCache::FromHost(std::span<const uint8_t> bytes) {
  const v8::Local<v8::Object> holder = NewBareObject();
  if (holder->SetPrivate(CurrentContext(), BytesKey(), NewBytes(bytes))
          .IsNothing()) {
    return {};
  }
  return holder;
}

bool Is(Value value, CodeCache* out) {
  v8::Local<v8::Object> holder;
  Value bytes;
  return Is(value, &holder) &&
         holder->GetPrivate(CurrentContext(), BytesKey()).ToLocal(&bytes) &&
         Is(bytes, &out->bytes_);
}

}  // namespace donky

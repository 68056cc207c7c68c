// Compiled code. V8 trusts its bytes, so they come only from a message of the
// host's. JavaScript carries them as an empty object, which it can neither make
// nor look inside.
#ifndef DONKY_ENGINE_CODE_CACHE_H_
#define DONKY_ENGINE_CODE_CACHE_H_

#include "engine/values.h"

namespace donky {

class CodeCache {
 public:
  // Only the decoder of the host's messages may call this.
  static v8::MaybeLocal<v8::Object> FromHost(std::span<const uint8_t> bytes);

  std::span<const uint8_t> bytes() const { return BytesOf(bytes_); }

  // See reader.h.
  friend bool Is(Value value, CodeCache* out);

 private:
  v8::Local<v8::ArrayBufferView> bytes_;
};

}  // namespace donky

#endif  // DONKY_ENGINE_CODE_CACHE_H_

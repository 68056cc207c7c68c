#include "engine/utf8.h"

namespace donky::utf8 {

double Length(String text) {
  return static_cast<double>(text->Utf8Length(v8::Isolate::GetCurrent()));
}

Value Write(String text, v8::Local<v8::ArrayBufferView> to) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const std::span<uint8_t> bytes = BytesOf(to);
  size_t read = 0;
  const size_t written =
      bytes.empty()
          ? 0
          : text->WriteUtf8(isolate, reinterpret_cast<char*>(bytes.data()),
                            bytes.size(),
                            v8::String::WriteFlags::kReplaceInvalidUtf8, &read);
  Value counts[] = {v8::Number::New(isolate, static_cast<double>(read)),
                    v8::Number::New(isolate, static_cast<double>(written))};
  return v8::Array::New(isolate, counts, 2);
}

MaybeValue Decode(v8::Local<v8::ArrayBufferView> from) {
  const std::span<uint8_t> bytes = BytesOf(from);
  if (bytes.size() > v8::String::kMaxLength) {
    ThrowRangeError("Invalid string length");
    return {};
  }
  return Text({reinterpret_cast<char*>(bytes.data()), bytes.size()});
}

}  // namespace donky::utf8

#include "engine/plain-values.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/reader.h"

namespace donky {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kHeader = "\xff\x10"sv;
// The header and a 0, which is kReturned too.
constexpr std::string_view kHeaderAndZero = "\xff\x10I\0"sv;

// It stops at the first thing that it does not expect.
class Reader {
 public:
  explicit Reader(const Message& message)
      : rest_(reinterpret_cast<const char*>(message.bytes.get()),
              message.size) {}

  bool Accept(std::string_view bytes) {
    const bool found = rest_.starts_with(bytes);
    if (found) rest_.remove_prefix(bytes.size());
    return found;
  }

  bool Varint(uint32_t* number) {
    *number = 0;
    for (int shift = 0; shift < 32 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(Take(1)[0]);
      *number |= (byte & 127U) << shift;
      if (byte < 128) return true;
    }
    return false;
  }

  bool Latin1(std::string_view* text) {
    uint32_t size = 0;
    if (!Accept("\"") || !Varint(&size) || size > rest_.size()) return false;
    *text = Take(size);
    return true;
  }

  bool Plain(Value* value) {
    v8::Isolate* isolate = v8::Isolate::GetCurrent();
    uint32_t zigzag = 0;
    std::string_view text;
    if (Accept("I")) {
      if (!Varint(&zigzag)) return false;
      *value = v8::Integer::New(
          isolate, static_cast<int32_t>((zigzag >> 1) ^ -(zigzag & 1)));
    } else if (rest_.size() > sizeof(double) && Accept("N")) {
      double number = 0;
      memcpy(&number, Take(sizeof number).data(), sizeof number);
      *value = v8::Number::New(isolate, number);
    } else if (Accept("_")) {
      *value = v8::Undefined(isolate);
    } else if (Accept("0")) {
      *value = v8::Null(isolate);
    } else if (Accept("T")) {
      *value = v8::True(isolate);
    } else if (Accept("F")) {
      *value = v8::False(isolate);
    } else {
      return Latin1(&text) &&
             v8::String::NewFromOneByte(
                 isolate, reinterpret_cast<const uint8_t*>(text.data()),
                 v8::NewStringType::kNormal, static_cast<int>(text.size()))
                 .ToLocal(value);
    }
    return true;
  }

 private:
  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
};

class Writer {
 public:
  static constexpr int kMaxValues = 8;

  Writer() { Put(kHeaderAndZero); }

  void Put(std::string_view bytes) {
    size_ += bytes.copy(&bytes_[size_], bytes.size());
  }

  void Varint(uint32_t number) {
    for (; number >= 128; number >>= 7) {
      bytes_[size_++] = static_cast<char>(number | 128);
    }
    bytes_[size_++] = static_cast<char>(number);
  }

  bool Plain(Value value) {
    if (String text; Is(value, &text)) return Latin1(text);
    if (value->IsUndefined()) {
      Put("_");
    } else if (value->IsNull()) {
      Put("0");
    } else if (int32_t number = 0; Is(value, &number)) {
      Put("I");
      Varint(static_cast<uint32_t>(number) << 1 ^
             static_cast<uint32_t>(number >> 31));
    } else if (double real = 0; Is(value, &real)) {
      const auto bytes = std::bit_cast<std::array<char, sizeof(double)>>(real);
      Put("N");
      Put({bytes.data(), bytes.size()});
    } else if (value->IsBoolean()) {
      Put(value->IsTrue() ? "T" : "F");
    } else {
      return false;
    }
    return true;
  }

  Message Finish() const {
    Message message = NewMessage(size_);
    memcpy(message.bytes.get(), bytes_.data(), size_);
    return message;
  }

 private:
  static constexpr uint32_t kMaxLength = 240;

  bool Latin1(v8::Local<v8::String> text) {
    const auto length = static_cast<uint32_t>(text->Length());
    if (length > kMaxLength || !text->IsOneByte()) return false;
    Put("\"");
    Varint(length);
    text->WriteOneByteV2(v8::Isolate::GetCurrent(), 0, length,
                         reinterpret_cast<uint8_t*>(&bytes_[size_]));
    size_ += length;
    return true;
  }

  std::array<char, size_t{kMaxValues} * (kMaxLength + 8)> bytes_;
  size_t size_ = 0;
};

}  // namespace

bool PlainCall::Read(const Message& message) {
  Reader in(message);
  uint32_t count = 0;
  if (!in.Accept(kHeader) || !in.Latin1(&name_) ||
      !std::ranges::all_of(name_, isascii) || !in.Accept("A") ||
      !in.Varint(&count) || count > arguments_.size()) {
    return false;
  }
  count_ = count;
  return std::ranges::all_of(arguments(),
                             [&](Value& each) { return in.Plain(&each); });
}

bool ReadPlainOutcome(const Message& message, Value* value) {
  Reader in(message);
  return in.Accept(kHeaderAndZero) && in.Plain(value);
}

std::optional<Message> WritePlainOutcome(Value value) {
  Writer out;
  if (!out.Plain(value)) return std::nullopt;
  return out.Finish();
}

std::optional<Message> WritePlainArguments(const CallInfo& info) {
  if (info.Length() > Writer::kMaxValues) return std::nullopt;
  const auto count = static_cast<uint32_t>(info.Length());
  Writer out;
  out.Put("A");
  out.Varint(count);
  for (int i = 0; i < info.Length(); ++i) {
    if (!out.Plain(info[i])) return std::nullopt;
  }
  out.Put("$\0"sv);
  out.Varint(count);
  return out.Finish();
}

}  // namespace donky

#include "engine/node/bytes.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "allocators/budget.h"
#include "engine/node/simdutf.h"
#include "engine/stop.h"

namespace donky::node {
namespace {

using Span = std::span<uint8_t>;
using MaybeString = v8::MaybeLocal<v8::String>;

// The order of ENCODINGS in runtime/node/buffer.ts.
enum Encoding : uint8_t {
  kAscii,
  kUtf8,
  kBase64,
  kUtf16,
  kLatin1,
  kHex,
  kBase64Url
};

constexpr size_t kMaxLength = v8::String::kMaxLength;

// The slowest loops take a few milliseconds for so many bytes.
constexpr size_t kSliceSize = size_t{256} * 1024;

// Calls `each` with ranges that make up 0 to `count`, while it returns true and
// the turn goes on. The native must end with StopIfLate().
void ForEachRange(size_t count, const auto& each) {
  for (size_t at = 0; at < count && !Stopping(); at += kSliceSize) {
    if (!each(at, std::min(count, at + kSliceSize))) return;
  }
}

// So that the script never sees the result of unfinished work.
void StopIfLate() {
  if (Stopping()) StopScript();
}

// V8 collects garbage to make room for its own allocations, and malloc does
// not.
void MakeRoomFor(size_t size) {
  if (size >= kSliceSize && !HasRoomFor(size)) {
    v8::Isolate::GetCurrent()->LowMemoryNotification();
  }
}

// A view's bytes, for reading. V8 keeps those of a small view in its heap, and
// BytesOf() would move them out.
class Contents {
 public:
  explicit Contents(View view)
      : bytes_(view->ByteLength() == 0 ? Span() : view->GetContents(small_)) {}
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;

  Span bytes() const { return bytes_; }

 private:
  uint8_t small_[64];
  Span bytes_;
};

char* Chars(Span bytes) { return reinterpret_cast<char*>(bytes.data()); }

size_t Clamp(double index, size_t size) {
  if (!(index > 0)) return 0;
  return index < static_cast<double>(size) ? static_cast<size_t>(index) : size;
}

Span Cut(Span bytes, double start, double end) {
  bytes = bytes.first(Clamp(end, bytes.size()));
  return bytes.subspan(Clamp(start, bytes.size()));
}

MaybeString Latin1(Span bytes) {
  if (bytes.size() > kMaxLength) return {};
  return v8::String::NewFromOneByte(v8::Isolate::GetCurrent(), bytes.data(),
                                    v8::NewStringType::kNormal,
                                    static_cast<int>(bytes.size()));
}

// `fill` gets room for `length` characters.
MaybeString Build(size_t length, const auto& fill) {
  if (length > kMaxLength) return {};
  MakeRoomFor(2 * length);
  std::vector<uint8_t> text(length);
  fill(Span(text));
  return Latin1(text);
}

MaybeString ToText(Span bytes, uint32_t encoding) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  switch (encoding) {
    case kAscii:
      return Build(bytes.size(), [&](Span to) {
        std::ranges::transform(bytes, to.begin(),
                               [](uint8_t byte) { return byte & 0x7f; });
      });
    case kUtf8:
      if (bytes.size() > kMaxLength) return {};
      return Text({Chars(bytes), bytes.size()});
    case kBase64:
    case kBase64Url: {
      const auto alphabet =
          encoding == kBase64 ? simdutf::base64_default : simdutf::base64_url;
      return Build(simdutf::base64_length_from_binary(bytes.size(), alphabet),
                   [&](Span to) {
                     simdutf::binary_to_base64(Chars(bytes), bytes.size(),
                                               Chars(to), alphabet);
                   });
    }
    case kUtf16: {
      if (bytes.size() / 2 > kMaxLength) return {};
      MakeRoomFor(2 * bytes.size());
      // The bytes may start at an odd address.
      std::vector<uint16_t> units(bytes.size() / 2);
      std::ranges::copy(bytes.first(2 * units.size()),
                        reinterpret_cast<uint8_t*>(units.data()));
      return v8::String::NewFromTwoByte(isolate, units.data(),
                                        v8::NewStringType::kNormal,
                                        static_cast<int>(units.size()));
    }
    case kHex:
      return Build(2 * bytes.size(), [&](Span to) {
        constexpr std::string_view kDigits = "0123456789abcdef";
        ForEachRange(bytes.size(), [&](size_t start, size_t end) {
          for (size_t i = start; i < end; ++i) {
            to[2 * i] = static_cast<uint8_t>(kDigits[bytes[i] >> 4]);
            to[2 * i + 1] = static_cast<uint8_t>(kDigits[bytes[i] & 15]);
          }
          return true;
        });
      });
    default:
      return Latin1(bytes);
  }
}

int HexDigit(uint8_t character) {
  if (character >= '0' && character <= '9') return character - '0';
  const int lower = character | 0x20;
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

size_t FromHex(std::span<const uint8_t> text, Span to) {
  size_t done = 0;
  const size_t most = std::min(text.size() / 2, to.size());
  ForEachRange(most, [&](size_t start, size_t end) {
    for (size_t i = start; i < end; done = ++i) {
      const int high = HexDigit(text[2 * i]);
      const int low = HexDigit(text[2 * i + 1]);
      if (high < 0 || low < 0) return false;
      to[i] = static_cast<uint8_t>(high << 4 | low);
    }
    return true;
  });
  return done;
}

size_t FromBase64(std::span<const uint8_t> text, Span to) {
  const char* from = reinterpret_cast<const char*>(text.data());
  const auto decode = [&](Span into) {
    const simdutf::result result = simdutf::base64_to_binary(
        from, text.size(), Chars(into),
        simdutf::base64_default_or_url_accept_garbage, simdutf::loose);
    return result.error == 0 ? result.count : 0;
  };
  const size_t most =
      simdutf::maximal_binary_length_from_base64(from, text.size());
  if (most == to.size()) return decode(to);
  std::vector<uint8_t> all(most);
  const size_t size = std::min(decode(all), to.size());
  std::copy_n(all.begin(), size, to.begin());
  return size;
}

// As in Node, only the low byte of each character counts.
size_t FromDigits(String text, Span to, decltype(FromHex) decode) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::String::ValueView view(isolate, text);
  if (view.is_one_byte()) return decode({view.data8(), view.length()}, to);
  const std::vector<uint8_t> low(view.data16(), view.data16() + view.length());
  return decode(low, to);
}

size_t ToBytes(String text, uint32_t encoding, Span to) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const auto fitting = [&](size_t room) {
    return static_cast<uint32_t>(
        std::min(static_cast<size_t>(text->Length()), room));
  };
  switch (encoding) {
    case kUtf8:
      return text->WriteUtf8(isolate, Chars(to), to.size(),
                             v8::String::WriteFlags::kReplaceInvalidUtf8);
    case kBase64:
    case kBase64Url:
      return FromDigits(text, to, FromBase64);
    case kHex:
      return FromDigits(text, to, FromHex);
    case kUtf16: {
      const uint32_t count = fitting(to.size() / 2);
      std::vector<uint16_t> units(count);
      text->Write(isolate, 0, count, units.data());
      std::copy_n(reinterpret_cast<uint8_t*>(units.data()), 2 * units.size(),
                  to.begin());
      return 2 * units.size();
    }
    default:
      text->WriteOneByte(isolate, 0, fitting(to.size()), to.data());
      return fitting(to.size());
  }
}

}  // namespace

Value BytesToText(View view, uint32_t encoding, double start, double end) {
  const Contents contents(view);
  Span bytes = Cut(contents.bytes(), start, end);
  if (bytes.empty()) return Text("");
  // V8 reads UTF-8 twice, and the host may write to a shared buffer meanwhile.
  std::vector<uint8_t> copy;
  if (encoding == kUtf8 && view->HasBuffer() &&
      view->Buffer()->IsSharedArrayBuffer()) {
    copy.assign(bytes.begin(), bytes.end());
    bytes = copy;
  }
  const MaybeValue text = ToText(bytes, encoding);
  StopIfLate();
  return text.FromMaybe(Value(v8::Undefined(v8::Isolate::GetCurrent())));
}

double TextToBytes(View view, uint32_t encoding, double start, double end,
                   String text) {
  const Span to = Cut(BytesOf(view), start, end);
  if (to.empty() || text->Length() == 0) return 0;
  const size_t written = ToBytes(text, encoding, to);
  StopIfLate();
  return static_cast<double>(written);
}

bool IsValidText(View view, uint32_t encoding) {
  const Contents contents(view);
  const Span bytes = contents.bytes();
  return encoding == kAscii
             ? simdutf::validate_ascii(Chars(bytes), bytes.size())
             : simdutf::validate_utf8(Chars(bytes), bytes.size());
}

int32_t CompareBytes(View first, View second) {
  const Contents left(first);
  const Contents right(second);
  const Span a = left.bytes();
  const Span b = right.bytes();
  const size_t common = std::min(a.size(), b.size());
  const int order = common == 0 ? 0 : memcmp(a.data(), b.data(), common);
  if (order != 0) return order < 0 ? -1 : 1;
  if (a.size() == b.size()) return 0;
  return a.size() < b.size() ? -1 : 1;
}

std::optional<double> FindBytes(View view, View wanted, double from,
                                bool forwards, bool even) {
  const Contents all(view);
  const Contents part(wanted);
  const Span bytes = all.bytes();
  const Span needle = part.bytes();
  if (needle.empty() || needle.size() > bytes.size()) return -1;
  const size_t last = bytes.size() - needle.size();
  // memmem() cannot be stopped, so it gets a slice of the places, and only the
  // start of a very long needle.
  const size_t head = forwards ? std::min(needle.size(), 4 * kSliceSize) : 1;
  const Span rest = needle.subspan(head);
  // The places that are left to try. One try may take as long as the needle.
  size_t low = forwards ? Clamp(from, last + 1) : 0;
  size_t high = forwards ? last + 1 : Clamp(from, last) + 1;
  while (low < high) {
    if (Stopping()) {
      StopScript();
      return {};
    }
    const size_t places = std::min(high - low, std::max(kSliceSize, head));
    const void* found =
        forwards ? memmem(&bytes[low], places + head - 1, needle.data(), head)
                 : memrchr(bytes.data(), needle[0], high);
    if (found == nullptr) {
      low = forwards ? low + places : high;
      continue;
    }
    const auto at =
        static_cast<size_t>(static_cast<const uint8_t*>(found) - bytes.data());
    if ((!even || at % 2 == 0) &&
        memcmp(bytes.data() + at + head, rest.data(), rest.size()) == 0) {
      return static_cast<double>(at);
    }
    if (forwards) {
      low = at + 1;
    } else {
      high = at;
    }
  }
  return -1;
}

void SwapBytes(View view, uint32_t size) {
  if (size == 0) return;
  const Span bytes = BytesOf(view);
  ForEachRange(bytes.size() / size, [&](size_t start, size_t end) {
    for (size_t i = start; i < end; ++i) {
      std::ranges::reverse(bytes.subspan(i * size, size));
    }
    return true;
  });
  StopIfLate();
}

}  // namespace donky::node

// runtime/types/compression.d.ts says what each native does.
#include "engine/natives.h"

#include <array>
#include <map>

#include "engine/compression/codec.h"
#include "engine/reader.h"
#include "engine/stop.h"
#include "v8-external-memory-accounter.h"

namespace donky::compression {
namespace {

using Object = v8::Local<v8::Object>;
using View = v8::Local<v8::ArrayBufferView>;

// A codec, and the object that stands for it until that is closed or collected.
class Entry {
 public:
  Entry(double id, Object handle, std::unique_ptr<Codec> codec);
  ~Entry() { accounter_.Decrease(v8::Isolate::GetCurrent(), reported_); }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  // Returns false if it has thrown, and then this entry is gone.
  bool Use(const std::function<void(Codec&)>& work);
  void Close();

 private:
  const double id_;
  v8::Global<v8::Object> handle_;
  std::unique_ptr<Codec> codec_;
  v8::ExternalMemoryAccounter accounter_;
  size_t reported_ = 0;
};

// A handle holds an ID, because a pointer must not be kept in V8's sandbox.
std::map<double, Entry>& Entries() {
  static std::map<double, Entry> entries;
  return entries;
}

v8::Local<v8::Private> IdKey() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  static const v8::Eternal<v8::Private> key(isolate, v8::Private::New(isolate));
  return key.Get(isolate);
}

Entry::Entry(double id, Object handle, std::unique_ptr<Codec> codec)
    : id_(id),
      handle_(v8::Isolate::GetCurrent(), handle),
      codec_(std::move(codec)) {
  handle_.SetWeak(
      this,
      [](const v8::WeakCallbackInfo<Entry>& info) {
        info.GetParameter()->Close();
      },
      v8::WeakCallbackType::kParameter);
}

bool Entry::Use(const std::function<void(Codec&)>& work) {
  if (!Codec::Try([&] { work(*codec_); })) {
    Close();
    if (Stopping()) {
      StopScript();
    } else {
      ThrowRangeError(
          "There is not enough memory for the compression library.");
    }
    return false;
  }
  const size_t before = std::exchange(reported_, codec_->allocated());
  accounter_.Update(v8::Isolate::GetCurrent(),
                    static_cast<int64_t>(reported_ - before));
  return true;
}

void Entry::Close() { Entries().erase(double{id_}); }

Entry* Find(Object handle) {
  Value value;
  double id = 0;
  if (!handle->GetPrivate(CurrentContext(), IdKey()).ToLocal(&value) ||
      !Is(value, &id)) {
    return nullptr;
  }
  const auto found = Entries().find(id);
  return found == Entries().end() ? nullptr : &found->second;
}

bool Use(Object handle, const std::function<void(Codec&)>& work) {
  if (Entry* entry = Find(handle)) return entry->Use(work);
  ThrowTypeError("The compression stream was closed or stopped.");
  return false;
}

MaybeValue Open(uint32_t number, View given, std::optional<View> dictionary) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  std::array<int32_t, 16> parameters{};
  if (number < static_cast<uint32_t>(Mode::kDeflate) ||
      number > static_cast<uint32_t>(Mode::kBrotliEncode) ||
      given->ByteLength() > sizeof parameters) {
    return v8::Undefined(isolate);
  }
  const size_t count =
      given->CopyContents(parameters.data(), sizeof parameters) /
      sizeof(int32_t);
  const Input bytes = dictionary ? BytesOf(*dictionary) : Input();
  if (bytes.size() > kMaxDictionarySize) return v8::Undefined(isolate);

  static double last_id = 0;
  const double id = ++last_id;
  const Object handle = NewBareObject();
  if (handle
          ->SetPrivate(CurrentContext(), IdKey(), v8::Number::New(isolate, id))
          .IsNothing()) {
    return {};
  }
  const auto mode = static_cast<Mode>(number);
  auto made =
      mode < Mode::kBrotliDecode ? NewZlibCodec(mode) : NewBrotliCodec(mode);
  Entry& entry =
      Entries().try_emplace(id, id, handle, std::move(made)).first->second;
  bool started = false;
  if (!entry.Use([&](Codec& codec) {
        started = codec.Start({parameters.data(), count}, bytes);
      })) {
    return {};
  }
  if (started) return handle;
  entry.Close();
  return v8::Undefined(isolate);
}

MaybeValue Run(Object handle, int32_t flush, View from, View to) {
  const Input input = BytesOf(from);
  const Output output = BytesOf(to);
  Input unread = input;
  Output unwritten = output;
  Status status;
  if (!Use(handle, [&](Codec& codec) {
        status = codec.Run(flush, &unread, &unwritten);
      })) {
    return {};
  }
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const auto count = [&](size_t size) {
    return v8::Number::New(isolate, static_cast<double>(size));
  };
  Value results[] = {count(input.size() - unread.size()),
                     count(output.size() - unwritten.size()),
                     v8::Integer::New(isolate, status.code), Text(status.text)};
  return v8::Array::New(isolate, results, std::size(results));
}

std::optional<bool> SetLevel(Object handle, int32_t level, int32_t strategy) {
  bool set = false;
  if (!Use(handle,
           [&](Codec& codec) { set = codec.SetLevel(level, strategy); })) {
    return {};
  }
  return set;
}

void Close(Object handle) {
  if (Entry* entry = Find(handle)) entry->Close();
}

std::optional<uint32_t> Checksum(View view, uint32_t crc) {
  const Input bytes = BytesOf(view);
  if (Codec::Try([&] { crc = Crc32(crc, bytes); })) return crc;
  StopScript();
  return {};
}

constexpr NativeEntry kNatives[] = {
    {"openCodec", Native<Open>},         {"runCodec", Native<Run>},
    {"setCodecLevel", Native<SetLevel>}, {"closeCodec", Native<Close>},
    {"crc32", Native<Checksum>},
};

}  // namespace
}  // namespace donky::compression

namespace donky {

std::span<const NativeEntry> CompressionNatives() {
  return compression::kNatives;
}

}  // namespace donky

// Values to and from messages. The tenant's context must be entered.
#ifndef DONKY_ENGINE_VALUES_H_
#define DONKY_ENGINE_VALUES_H_

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/channel.h"
#include "v8.h"

namespace donky {

using Value = v8::Local<v8::Value>;
using MaybeValue = v8::MaybeLocal<v8::Value>;
using String = v8::Local<v8::String>;
using CallInfo = v8::FunctionCallbackInfo<v8::Value>;

// Call it once, near the start of the stack, and before any script runs.
// `stack_size` is V8's. Its collector cannot run far beyond that.
void InstallValues(size_t stack_size);

// For C++ that recurses. It throws a RangeError if there is none.
bool HasStackRoom();

String Text(std::string_view utf8);
std::string Utf8(String text);

inline v8::Local<v8::Context> CurrentContext() {
  return v8::Isolate::GetCurrent()->GetCurrentContext();
}

void ThrowTypeError(std::string_view message);
void ThrowRangeError(std::string_view message);

v8::MaybeLocal<v8::Function> NewFunction(v8::FunctionCallback callback,
                                         Value data = {});

// An object with no prototype.
v8::Local<v8::Object> NewBareObject();

// For an array that the host or the runtime made. A missing element is
// undefined, whatever a script has put on Array.prototype.
bool HasElement(v8::Local<v8::Array> array, uint32_t index);
Value ElementOf(v8::Local<v8::Array> array, uint32_t index);

// It gives the own enumerable properties, as Object.keys() does. May throw.
MaybeValue KeysOf(v8::Local<v8::Object> object);

// The bytes of a typed array or a DataView, until a script next runs.
std::span<uint8_t> BytesOf(v8::Local<v8::ArrayBufferView> view);

v8::Local<v8::Uint8Array> NewBytes(std::span<const uint8_t> bytes);

// Given an array of handles, Encode() adds each marked object or function to
// it, and writes only its index. Decode() does the reverse. Without one,
// Decode() takes the message to be the host's, which may hold its functions and
// code caches.
void MarkAsHandle(v8::Local<v8::Object> object);
bool IsHandle(v8::Local<v8::Object> object);

// These run getters. They fail by throwing, as for a message over the limit,
// or because the turn is stopping.
std::optional<Message> Encode(uint32_t tag, Value value,
                              v8::Local<v8::Array> handles = {});
bool Decode(Bytes message, Value* first, Value* second,
            v8::Local<v8::Array> handles = {});
// Whether a message is being read, which the channel's next use may overwrite.
bool IsDecoding();
// A call's arguments. A few need no allocation.
class Arguments {
 public:
  void Add(Value value) {
    if (size_ == few_.size()) {
      many_.emplace(v8::Isolate::GetCurrent());
      many_->insert(many_->end(), few_.begin(), few_.end());
    }
    if (many_) {
      many_->push_back(value);
    } else {
      few_[size_] = value;
    }
    size_++;
  }

  std::span<Value> span() {
    return {many_ ? many_->data() : few_.data(), size_};
  }

 private:
  std::array<Value, 8> few_;
  std::optional<v8::LocalVector<v8::Value>> many_;
  size_t size_ = 0;
};

// For a name and an array of arguments.
bool DecodeCall(Bytes message, std::string* name, Arguments* arguments);
// The message is 0 and an array.
std::optional<Message> EncodeArguments(const CallInfo& info);

// What a caller wants of a call's value. A request's argument says it.
enum class Delivery : uint8_t { kCopy, kDiscard, kWithFunctions };

// These never throw. What cannot be copied becomes an error that says so.
Message EncodeTag(protocol::Outcome tag);
Message EncodeReturned(Value value, Delivery delivery = Delivery::kCopy);
Message EncodeThrown(Value thrown);
bool IsReturned(const Message& outcome);

}  // namespace donky

#endif  // DONKY_ENGINE_VALUES_H_

// Values to and from messages, by V8's structured clone. The tenant's context
// must be entered.
#ifndef DONKY_ENGINE_VALUES_H_
#define DONKY_ENGINE_VALUES_H_

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "engine/channel.h"
#include "engine/protocol.h"
#include "v8.h"

namespace donky {

using Value = v8::Local<v8::Value>;

v8::Local<v8::String> Text(std::string_view utf8);

inline v8::Local<v8::Context> CurrentContext() {
  return v8::Isolate::GetCurrent()->GetCurrentContext();
}

// These run getters, and may throw.
std::optional<Message> Encode(uint32_t tag,
                              std::initializer_list<Value> values);
bool Decode(const Message& message, std::span<Value> values);

// These never throw. What cannot be copied becomes an error that says so.
Message EncodeTag(uint32_t tag);
Message EncodeReturned(Value value);
Message EncodeThrown(Value thrown);

// Copies the own enumerable properties of `from`. May throw.
bool CopyProperties(v8::Local<v8::Object> from, v8::Local<v8::Object> to);

}  // namespace donky

#endif  // DONKY_ENGINE_VALUES_H_

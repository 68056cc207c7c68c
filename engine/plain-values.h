// Messages that hold only numbers, booleans, null, undefined and short Latin-1
// strings. V8's serialiser takes longer to set up than the rest of such a call,
// so these read and write its format by hand. They run no script, and decline
// any other message.
#ifndef DONKY_ENGINE_PLAIN_VALUES_H_
#define DONKY_ENGINE_PLAIN_VALUES_H_

#include <array>

#include "engine/values.h"

namespace donky {

// A kCall's message.
class PlainCall {
 public:
  bool Read(const Message& message);

  // It is ASCII, and points into the message.
  std::string_view name() const { return name_; }
  std::span<Value> arguments() { return {arguments_.data(), count_}; }

 private:
  std::string_view name_;
  std::array<Value, 8> arguments_;
  size_t count_ = 0;
};

// For kReturned.
bool ReadPlainOutcome(const Message& message, Value* value);
std::optional<Message> WritePlainOutcome(Value value);

// For kFunction.
std::optional<Message> WritePlainArguments(const CallInfo& info);

}  // namespace donky

#endif  // DONKY_ENGINE_PLAIN_VALUES_H_

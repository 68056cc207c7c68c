// The bridge protocol between the addon and the engine.
// node-addon/src/protocol.ts has the same numbers.
//
// A message is V8's serialisation header and then a sequence of values. It
// travels with a dcall or its return, whose word 0 is its size. What does not
// fit in the bridge at once is moved by the engine, with kPull and kPush. The
// host's messages always have three values, padded with undefined, except for
// the empty answer of a host whose stack is full.
#ifndef DONKY_ENGINE_PROTOCOL_H_
#define DONKY_ENGINE_PROTOCOL_H_

#include <cstddef>
#include <cstdint>

namespace donky::protocol {

constexpr size_t kMaxMessageSize = size_t{128} * 1024 * 1024;

// From the host. Each is answered by an outcome.
enum Request : uint8_t {
  kDefine = 1,  // An object, whose properties become globals.
  kEval = 2,    // The source, its name, and whether to discard the result.
  kCall = 3,    // A dotted name, and an array of arguments.
};

// From the engine.
enum HostCall : uint8_t {
  // No message. Fills the bridge from the host's latest message, at the offset
  // in word 0.
  kPull = 1,
  // No message. A full bridge is the next part of the engine's coming message.
  kPush = 2,
  // The function's number, and an array of arguments. Answered by an outcome.
  kFunction = 3,
  // The outcome of a promise that nothing handled. Answered by an outcome.
  kRejection = 4,
};

// The first value of an outcome.
enum Outcome : uint8_t {
  kReturned = 0,  // Then the value.
  kThrew = 1,     // Then the value, and for an error an object of its fields.
  kPending = 2,   // The result is a promise that nothing can settle.
  kTooLarge = 3,
  kUncopyable = 4,  // Nor could the error that copying threw be copied.
};

// The host function behind `console`. It takes a level and a line.
constexpr uint32_t kConsoleFunction = 0;

}  // namespace donky::protocol

#endif  // DONKY_ENGINE_PROTOCOL_H_

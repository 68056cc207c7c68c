// The bridge protocol between the addon and the engine.
// protocol/schema.ts has the same numbers.
//
// A message is V8's serialisation header and up to three values. The third, if
// it is an array, alternates the errors that the second holds with objects of
// their fields, which structured clone leaves out. A message travels with a
// dcall or its return, whose word 0 is its size. What does not fit in the
// bridge at once is moved by the engine, with kPull and kPush.
//
// The engine never waits. Each request is one *turn* of a *call*: it runs some
// script, and then the promise jobs. The timers and the host's promises that a
// turn starts belong to its call, and the host gives the call further turns for
// them until its deadline.
#ifndef DONKY_ENGINE_PROTOCOL_H_
#define DONKY_ENGINE_PROTOCOL_H_

#include <csignal>
#include <cstddef>
#include <cstdint>

namespace donky::protocol {

constexpr size_t kMaxMessageSize = size_t{128} * 1024 * 1024;

// In the host's messages, a host object is a function's number, or else this
// number, a size, and that many bytes of compiled code.
constexpr uint32_t kCodeCache = 0xffffffff;

// From the host. Word 1 is the call's number, and word 2 is an argument. Each
// is answered by the call's outcome, and the words of a Reply.
enum Request : uint8_t {
  // Whether there is `fetch`, and an object whose properties become globals.
  kDefine = 1,
  // The source, and an array of its name and its code cache. The argument is
  // whether to discard the result.
  kEval = 2,
  // A dotted name, and an array of arguments.
  kCall = 3,
  // The name of an export of runtime/modules.ts, and an array of arguments. The
  // argument is as for kEval.
  kLoad = 4,
  // No message. Runs the call's timers that are due.
  kResume = 5,
  // The outcome of the host's promise whose number is the argument.
  kSettle = 6,
  // No message, and no script runs. Forgets the call. It must follow a turn
  // that has been stopped.
  kDrop = 7,
  // No message. The domain has been reset.
  kReseed = 8,
  // A global's name, and an array of a region's size in bytes and the length to
  // show. The argument is the region.
  kShare = 9,
  // As kLoad, for runtime/isolate.ts.
  kIsolate = 10,
  // No message. A checkpoint is coming, so V8's threads should end.
  kRest = 11,
};

// The domain's argument is a code::Coverage, and this for each thread that V8
// may start.
constexpr uint32_t kPerThread = 4;

enum Reply : uint8_t {
  // 0, or the microseconds after which the call wants kResume.
  kDelayWord = 1,
  // Whether the turn was cut short. If so, there is no outcome.
  kStoppedWord = 2,
};

// From the engine. Words 1 to 3 are arguments.
enum HostCall : uint8_t {
  // No message. Fills the bridge from the host's latest message, at the offset
  // in word 0.
  kPull = 1,
  // No message. A full bridge is the next part of the engine's coming message.
  kPush = 2,
  // Word 1 is a call, word 2 the function, and word 3 a number for its promise
  // if it returns one. The second value is an array of arguments. Answered by
  // an outcome, or by nothing if the host's stack is full.
  kFunction = 3,
  // An outcome that no call has: what nothing caught.
  kUncaught = 4,
  // No message. Word 1 is another call than this turn's, which wants kResume.
  kWake = 5,
  // No message, and no answer. The engine has had kPollSignal.
  kPoll = 6,
};

// The first value of an outcome.
enum Outcome : uint8_t {
  kReturned = 0,  // Then the value.
  kThrew = 1,     // Then the value.
  // There is no result yet, or it has been given already.
  kPending = 2,
  kTooLarge = 3,
  kUncopyable = 4,  // Nor could the error that copying threw be copied.
  // From the host. The turn must be cut short.
  kStopped = 5,
  // From the host. Ask again when one of the call's promises has settled.
  kBusy = 6,
};

// The monitor sends SIGALRM to stop a turn, and the addon sends this.
constexpr int kPollSignal = SIGUSR1;

}  // namespace donky::protocol

#endif  // DONKY_ENGINE_PROTOCOL_H_

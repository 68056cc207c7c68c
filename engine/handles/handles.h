// What the codec needs of runtime/handles.ts, which is loaded only when a
// function or a stream first crosses. protocol/handles.ts has the rules.
#ifndef DONKY_ENGINE_HANDLES_HANDLES_H_
#define DONKY_ENGINE_HANDLES_HANDLES_H_

#include "engine/jobs.h"
#include "engine/values.h"

namespace donky::handles {

// What a message is, which decides what it may hold.
enum class Sending : uint8_t {
  kData,
  kResult,
  kResultWithFunctions,
  kArguments
};

// For the isolated-vm layer, which has handles of its own.
void Disable();

// Sets `description` to a Description if `object` crosses as a handle, or to an
// error if it should and cannot. It may run a script, and may throw.
bool Send(v8::Local<v8::Object> object, Sending sending, Value* description);

// Makes the stand-in. It runs none of the script, and does not call the host.
MaybeValue Receive(Value description);

// How many messages are being written, which is more than one in a getter.
inline uint32_t writers = 0;

inline bool exchange_is_due = false;
void Exchange();

// Call it only where a script could call the host. It never throws.
inline void ExchangeIfDue() {
  if (exchange_is_due) Exchange();
}

// The same at the end of a turn. Jobs cancel the streams that it releases.
inline void ExchangeAfterJobs() {
  if (!exchange_is_due) return;
  Exchange();
  RunJobs();
}

}  // namespace donky::handles

#endif  // DONKY_ENGINE_HANDLES_HANDLES_H_

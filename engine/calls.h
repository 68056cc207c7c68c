// The calls that have outlived their first turn. Most do not, and have no
// record.
#ifndef DONKY_ENGINE_CALLS_H_
#define DONKY_ENGINE_CALLS_H_

#include "engine/turn.h"
#include "engine/values.h"

namespace donky {

// Keeps a pending promise as the call's result. If another call's turn settles
// it, this call gets a turn, so that it pays for its own copy.
void AwaitResult(CallId call, v8::Local<v8::Promise> promise,
                 Delivery delivery);

bool IsOpen(CallId call);
bool AnyIsOpen();
bool AwaitsResult(CallId call);
// Empty unless it awaits one.
v8::Local<v8::Promise> ResultOf(CallId call);
// 0 if there is none.
CallId FirstAwaitingCall();

// Asks for a turn of an open call, unless this is one. That turn finds out what
// has changed.
void Wake(CallId call);
// 0 if there is none. It stays until its turn is concluded.
CallId FirstWokenCall();

// The call's outcome, which is empty unless its promise has now settled.
Message TakeResult(CallId call);

// The outcome of a promise that has settled.
Message EncodeSettled(v8::Local<v8::Promise> promise, Delivery delivery);

// Says, after one of its turns, whether the call is done. It is if all that is
// left are timers that would fire too late. `timeout_ms` is for a first turn.
// `changed` tells whether it says anything that the last turn's did not.
protocol::Frame Conclude(CallId call, double timeout_ms,
                         bool* changed = nullptr);

// For a turn that ends because it has been stopped.
void CutShort(CallId call);

// For a stopped call whose work outlives it. Forgets its result and its
// deadline, and says what is left. It runs no script.
protocol::Frame Detach(CallId call);

// For the time in which the host has stopped the calls' clocks.
void ExtendDeadlines(double seconds);

// As the host has done: the call has at least `seconds` from now.
void RenewDeadline(CallId call, double seconds);

// Forgets the call, and says what was lost. It runs no script.
protocol::Frame Drop(CallId call);

}  // namespace donky

#endif  // DONKY_ENGINE_CALLS_H_

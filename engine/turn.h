// The turn that is running (see protocol.h). Turns nest when a host function
// calls the tenant.
#ifndef DONKY_ENGINE_TURN_H_
#define DONKY_ENGINE_TURN_H_

#include <cstdint>

#include "v8-data.h"

namespace donky {

// The host's number for a call.
using CallId = uint64_t;

class Turn {
 public:
  // It needs a handle scope that outlives it.
  explicit Turn(CallId call);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  static CallId Call() { return current->call_; }

  // The call that owns whatever a script starts now. When one call wakes
  // another, as by releasing a lock, the other's code runs in this turn but
  // stays its own.
  static CallId Owner();

  // Makes the script that runs next, and its continuations, this call's. A run
  // of promise jobs undoes it.
  static void Claim();

  // If so, a script is in the middle of the outer turn, and jobs must wait.
  static bool IsNested() { return current->outer_ != nullptr; }

 private:
  static inline const Turn* current = nullptr;

  CallId call_;
  const Turn* outer_;
  v8::Local<v8::Data> outer_claim_;
};

}  // namespace donky

#endif  // DONKY_ENGINE_TURN_H_

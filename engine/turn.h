// The turn that is running (see protocol/schema.ts). Turns nest when a host
// function calls the tenant.
#ifndef DONKY_ENGINE_TURN_H_
#define DONKY_ENGINE_TURN_H_

#include <cstdint>

#include "v8-value.h"

namespace donky {

// The host's number for a call.
using CallId = uint64_t;

// One value that follows a script into its promise jobs, timers and ticks. Each
// call starts with none. AsyncLocalStorage is built on it.
v8::Local<v8::Value> AsyncContext();
void SetAsyncContext(v8::Local<v8::Value> context);

class Turn {
 public:
  enum Kind : uint8_t {
    kOrdinary,
    // It rejects the promises of dropped work, and may start no other.
    kCleanUp,
  };

  // It needs a handle scope that outlives it.
  Turn(CallId call, Kind kind = kOrdinary);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  static CallId Call() { return current->call_; }
  static bool Is(Kind kind) { return current->kind_ == kind; }

  // The call that owns whatever a script starts now. When one call wakes
  // another, as by releasing a lock, the other's code runs in this turn but
  // stays its own.
  static CallId Owner();

  // Whether a script may set a timer or call the host now. If not, it throws.
  static bool MayStartWork();

  // For whatever a call must drop when it ends.
  static void StartWork() { current->started_work_ = true; }
  static bool HasStartedWork() { return current->started_work_; }

  // Makes the script that runs next, and its continuations, this call's. A run
  // of promise jobs undoes it.
  static void Claim();

  // How many turns are open.
  static uint32_t Depth() { return current != nullptr ? current->depth_ : 0; }

  // If so, a script is in the middle of the outer turn, and jobs must wait.
  static bool IsNested() { return Depth() > 1; }

 private:
  static inline Turn* current = nullptr;

  CallId call_;
  Kind kind_;
  uint32_t depth_;
  bool started_work_ = false;
  Turn* outer_;
  v8::Local<v8::Data> outer_claim_;
};

}  // namespace donky

#endif  // DONKY_ENGINE_TURN_H_

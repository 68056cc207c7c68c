// The turn that is running (see protocol.h). Turns nest when a host function
// calls the tenant.
#ifndef DONKY_ENGINE_TURN_H_
#define DONKY_ENGINE_TURN_H_

#include <cstdint>

namespace donky {

// The host's number for a call.
using CallId = uint64_t;

class Turn {
 public:
  explicit Turn(CallId call) : call_(call), outer_(current) { current = this; }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { current = outer_; }

  // The call that owns whatever a script starts now.
  static CallId Owner() { return current->call_; }

  // If so, a script is in the middle of the outer turn, and jobs must wait.
  static bool IsNested() { return current->outer_ != nullptr; }

 private:
  static inline const Turn* current = nullptr;

  CallId call_;
  const Turn* outer_;
};

}  // namespace donky

#endif  // DONKY_ENGINE_TURN_H_

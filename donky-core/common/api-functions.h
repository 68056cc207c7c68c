// The functions of donky/api.h as numbers and words, which is how they reach
// the monitor from the host and from a domain alike.
#ifndef DONKY_COMMON_API_FUNCTIONS_H_
#define DONKY_COMMON_API_FUNCTIONS_H_

#include "donky/api.h"

namespace donky {

// The words are the function's own arguments, and then its results.
enum class ApiFunction : uint32_t {
  kChildCreate = 1,
  kDomainFree,
  kDomainRelease,
  kDomainPin,
  kDomainSignal,
  kKeyAlloc,
  kKeyAssign,
  kKeyFree,
  kRegionCreate,
  kRegionFree,
  kRegionProtect,
  // The region, and the rights that others keep: DONKY_READ or none.
  kRegionFreeze,
  kRegionThaw,
  kRegionAttach,
  kRegionDetach,
  kDcallAllow,
};

// The monitor and the guest runtime each define this. `error` may be null.
bool Submit(ApiFunction function, donky_words* words, donky_error* error);

}  // namespace donky

#endif  // DONKY_COMMON_API_FUNCTIONS_H_

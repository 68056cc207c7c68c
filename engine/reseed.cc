#include "engine/reseed.h"

#include <sys/auxv.h>

#include <cstring>

#include "engine/values.h"

namespace donky {

void Reseed() {
  int64_t seed = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how libc gives it.
  memcpy(&seed, reinterpret_cast<const void*>(getauxval(AT_RANDOM)),
         sizeof seed);
  v8::Isolate::GetCurrent()->ReseedRandomNumbers(seed);
}

}  // namespace donky

#include "engine/reseed.h"

#include <unistd.h>

#include "engine/values.h"

namespace donky {

void Reseed() {
  int64_t seed = 0;
  if (getentropy(&seed, sizeof seed) != 0) abort();
  v8::Isolate::GetCurrent()->ReseedRandomNumbers(seed);
}

}  // namespace donky

#include "engine/reseed.h"

#include <unistd.h>

#include "engine/values.h"

namespace donky {

// V8's API has no way to reseed, so these name three of its own functions. The
// link fails if one of them changes its signature.
void* GeneratorOf(v8::Isolate* isolate) asm(
    "_ZN2v88internal7Isolate23random_number_generatorEv");
void SetSeed(void* generator,
             int64_t seed) asm("_ZN2v84base21RandomNumberGenerator7SetSeedEl");
void ResetMathRandom(v8::internal::Address context) asm(
    "_ZN2v88internal10MathRandom12ResetContextENS0_6TaggedINS0_7ContextEEE");

void Reseed() {
  int64_t seed = 0;
  if (getentropy(&seed, sizeof seed) != 0) abort();
  SetSeed(GeneratorOf(v8::Isolate::GetCurrent()), seed);
  // Math.random() will now take a new state from that generator.
  ResetMathRandom(v8::internal::ValueHelper::ValueAsAddress(*CurrentContext()));
}

}  // namespace donky

// What BoringSSL needs from a domain: memory, entropy, and a way to be stopped.
//
// Most of BoringSSL's long loops cannot be cancelled, and a tenant that does
// not stop soon after its deadline is ended. So the compiler puts a check in
// each function of long-loops.txt, and at the deadline that check jumps out of
// the native. The jump runs no destructor. Instead, everything that BoringSSL
// holds for such natives is freed at once.
#ifndef DONKY_ENGINE_CRYPTO_PLATFORM_H_
#define DONKY_ENGINE_CRYPTO_PLATFORM_H_

#include <cstddef>

#include "engine/reader.h"

namespace donky::crypto {

// So much data takes a few milliseconds with the slowest algorithm.
constexpr size_t kSliceSize = size_t{64} * 1024;

void RunStoppable(v8::FunctionCallback native, const CallInfo& info);

// As Native, for a function that may be left at any long loop. While it calls
// BoringSSL, it must own nothing but BoringSSL's memory, and no HandleScope.
template <auto kFunction>
void Stoppable(const CallInfo& info) {
  RunStoppable(Native<kFunction>, info);
}

// Leaves a stoppable native if the turn must end.
void CheckDeadline();

// How many natives have been left so. When it changes, every object that a
// stoppable native has kept is gone.
uint32_t AbandonedCount();

// Calls `each` with slices of `bytes`, for as long as it returns true.
template <typename T, typename Each>
bool ForEachSlice(std::span<T> bytes, Each each) {
  for (size_t at = 0; at < bytes.size(); at += kSliceSize) {
    if (at != 0) CheckDeadline();
    if (!each(bytes.subspan(at, std::min(kSliceSize, bytes.size() - at)))) {
      return false;
    }
  }
  return true;
}

// While one exists, BoringSSL's new memory outlives an abandoned native.
class LastingMemory {
 public:
  LastingMemory();
  ~LastingMemory();
  LastingMemory(const LastingMemory&) = delete;
  LastingMemory& operator=(const LastingMemory&) = delete;
};

void FillRandom(std::span<uint8_t> bytes);

}  // namespace donky::crypto

#endif  // DONKY_ENGINE_CRYPTO_PLATFORM_H_

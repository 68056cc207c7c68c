// The parts of the test image that each processor has its own file for.
#ifndef DONKY_TEST_IMAGE_PROCESSOR_H_
#define DONKY_TEST_IMAGE_PROCESSOR_H_

#include "donky-core/test/image.h"

namespace donky::test {

// A load from the first argument to the result, a store of the second to the
// first, and a return.
extern const uint32_t kLoadCode, kStoreCode, kReturnCode;
// After writing code.
void SyncCode();

inline uint64_t Execute(uint64_t code, uint64_t a, uint64_t b, uint64_t c) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the tests pass addresses.
  return reinterpret_cast<uint64_t (*)(uint64_t, uint64_t, uint64_t)>(code)(
      a, b, c);
}

// The number and four arguments.
uint64_t Syscall(const uint64_t* word);
// Returns if `how` is no instruction.
void CrashByInstruction(uint64_t how);
// Returns how many words of the registers changed meanwhile.
uint64_t SpinInRegisters(Spin* spin, uint64_t seed);
void ServeForProcessor(uint32_t entry, donky_words* words);

}  // namespace donky::test

#endif  // DONKY_TEST_IMAGE_PROCESSOR_H_

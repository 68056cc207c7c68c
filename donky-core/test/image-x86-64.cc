#include <xmmintrin.h>

#include <cfenv>
#include <iterator>

#include "donky-core/guest/runtime.h"
#include "donky-core/test/image-processor.h"

namespace donky::test {
namespace {

// An XSAVE area, and then what else spin_in_registers() keeps.
struct alignas(64) Registers {
  uint64_t word[384 + 17];
};

}  // namespace

// In image-registers.S.
extern "C" void yield_and_save(uint64_t token, uint64_t gate, uint64_t value,
                               void* saved);
extern "C" void spin_in_registers(Spin* spin, const Registers* in,
                                  Registers* out);

namespace {

// What hijacked control flow can do: use someone else's `syscall; ret`.
uint64_t SyscallAt(const uint64_t* word) {
  uint64_t result = word[1];
  asm volatile("sub $128, %%rsp; call *%1; add $128, %%rsp"
               : "+a"(result)
               : "b"(word[0]), "D"(word[2]), "S"(word[3]), "d"(word[4])
               : "rcx", "r11", "memory");
  return result;
}

void DisturbFloats(donky_words* words) {
  fesetround(FE_DOWNWARD);
  asm volatile("std");
  guest::Yield(guest::Self().token, guest::gate);
  asm volatile("cld");
  words->word[0] =
      fegetround() == FE_DOWNWARD && _MM_GET_ROUNDING_MODE() == _MM_ROUND_DOWN;
}

}  // namespace

const uint32_t kLoadCode = 0x90078b48;   // mov (%rdi), %rax; nop
const uint32_t kStoreCode = 0x90378948;  // mov %rsi, (%rdi); nop
const uint32_t kReturnCode = 0xc3;

void SyncCode() {}

uint64_t Syscall(const uint64_t* word) {
  uint64_t result = word[0];
  asm volatile("mov %4, %%r10; mov $-1, %%r8; xor %%r9d, %%r9d; syscall"
               : "+a"(result)
               : "D"(word[1]), "S"(word[2]), "d"(word[3]), "r"(word[4])
               : "rcx", "r8", "r9", "r10", "r11", "memory");
  return result;
}

void CrashByInstruction(uint64_t how) {
  if (how == kIllegal) asm volatile("ud2");
  if (how == kDivide) asm volatile("div %0" : : "c"(0), "a"(1), "d"(0));
  if (how == kBreakpoint) asm volatile("int3");
}

uint64_t SpinInRegisters(Spin* spin, uint64_t seed) {
  constexpr uint32_t kVectors = 0xe6;  // SSE, AVX and AVX-512
  uint32_t enabled = 0;
  asm volatile("xgetbv" : "=a"(enabled) : "c"(0) : "rdx");
  Registers in{};
  asm volatile("fxsave64 %0" : "+m"(in));
  in.word[3] ^= _MM_ROUND_MASK;  // MXCSR
  in.word[64] = enabled & kVectors;
  for (size_t i = 20; i < std::size(in.word); ++i) {
    if (i < 52 || i >= 72) in.word[i] = seed * (i + 1);
  }
  std::end(in.word)[-1] = 1;  // The direction flag.
  Registers out = in;
  const unsigned modes = _mm_getcsr();
  spin_in_registers(spin, &in, &out);
  _mm_setcsr(modes);
  uint64_t changes = 0;
  for (size_t i = 0; i < std::size(in.word); ++i) {
    if (in.word[i] != out.word[i]) changes++;
  }
  return changes;
}

void ServeForProcessor(uint32_t entry, donky_words* words) {
  uint64_t* word = words->word;
  if (entry == kSyscall32)
    asm volatile("int $0x80" : "+a"(word[0]) : : "memory");
  if (entry == kSyscallAt) word[0] = SyscallAt(word);
  if (entry == kDisturbFloats) DisturbFloats(words);
  if (entry == kRegisters) {
    yield_and_save(guest::Self().token, guest::gate, kDomainSecret,
                   donky_bridge_data());
  }
}

}  // namespace donky::test

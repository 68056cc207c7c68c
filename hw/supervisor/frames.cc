// RAM, and the two functions of libc that the compiler calls.
#include "hw/supervisor/supervisor.h"

namespace {

uint64_t unused;
uint64_t freed;

}  // namespace

extern "C" void* memcpy(void* to, const void* from, size_t size) {
  const uint64_t a = AddressOf(to);
  const uint64_t b = AddressOf(from);
  size_t i = 0;
  const size_t whole = (a | b) % 8 == 0 ? size & ~size_t{7} : 0;
#pragma clang loop unroll_count(8)
  for (; i < whole; i += 8) At<uint64_t>(a + i) = At<uint64_t>(b + i);
  for (; i < size; ++i) At<char>(a + i) = At<char>(b + i);
  return to;
}

extern "C" void* memset(void* to, int byte, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    static_cast<char*>(to)[i] = static_cast<char>(byte);
  }
  return to;
}

void StartFrames(uint64_t first) { unused = first; }

// Unused RAM comes first, because it need not be cleared.
uint64_t NewFrame() {
  if (unused < uint64_t{RAM_BASE} + RAM_SIZE) {
    return (unused += kPageSize) - kPageSize;
  }
  const uint64_t frame = freed;
  if (frame == 0) Panic("RAM is full");
  freed = At<uint64_t>(frame);
  for (uint64_t& word : At<uint64_t[512]>(frame)) word = 0;
  return frame;
}

void FreeFrame(uint64_t frame) {
  At<uint64_t>(frame) = freed;
  freed = frame;
}

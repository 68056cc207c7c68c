// All that the monitor knows of the processor, outside its backends.
#ifndef DONKY_MONITOR_PROCESSOR_H_
#define DONKY_MONITOR_PROCESSOR_H_

#include <elf.h>
#include <sys/mman.h>

#include "donky-core/monitor/base.h"

namespace donky {

// For mmap(). From Linux 6.7, MAP_STACK is advice against huge pages.
constexpr int kZeroPages = MAP_ANONYMOUS | MAP_STACK;

// Above the helper program of `spaces`, and below where Linux maps for it.
constexpr Range kArenaArea{0x100'0000'0000, 0x6f00'0000'0000};

// An arena's size is a whole number of units. No domain has any right to
// kHostKey. Inaccessible pages carry it, so that they merge with their
// neighbours.
#ifdef __riscv
constexpr uint16_t kElfMachine = EM_RISCV;
constexpr int kHostKey = 1;
constexpr size_t kArenaUnit = 16 * kMiB;
constexpr size_t kMaxImageSize = 256 * kMiB;
#else
constexpr uint16_t kElfMachine = EM_X86_64;
constexpr int kHostKey = 0;
constexpr size_t kArenaUnit = kGiB;
constexpr size_t kMaxImageSize = 512 * kMiB;
#endif

// No later load, even a relaxed one, comes before the store.
inline void StoreAndFence(std::atomic<Nanos>* to, Nanos value) {
#ifdef __riscv
  // A plain `*to = value` would have two fences.
  to->store(value, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
#else
  to->exchange(value);
#endif
}

}  // namespace donky

#endif  // DONKY_MONITOR_PROCESSOR_H_

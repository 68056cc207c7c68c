// All that the monitor knows of the processor, outside its backends.
#ifndef DONKY_MONITOR_PROCESSOR_H_
#define DONKY_MONITOR_PROCESSOR_H_

#include <elf.h>
#include <sys/mman.h>

#include "donky-core/monitor/base.h"

namespace donky {

// For mmap(). From Linux 6.7, MAP_STACK is advice against huge pages.
constexpr int kZeroPages = MAP_ANONYMOUS | MAP_STACK;

// An arena is a whole number of units.
#ifdef __riscv
constexpr uint16_t kElfMachine = EM_RISCV;
// Sv39 has 256 GiB in all.
constexpr Range kArenaArea{0x1'0000'0000, 0x3f'0000'0000};
constexpr Range kHostArenaArea = kArenaArea;
constexpr size_t kArenaUnit = 16 * kMiB;
#else
constexpr uint16_t kElfMachine = EM_X86_64;
// Above the helper program of `spaces`, and below where Linux maps for it.
constexpr Range kArenaArea{0x100'0000'0000, 0x6f00'0000'0000};
// In the host, a place that holds anything else is skipped. Node scatters its
// heap over the lower half, so every place counts.
constexpr Range kHostArenaArea{kArenaArea.begin, 0x7e00'0000'0000};
constexpr size_t kArenaUnit = kGiB;
#endif

}  // namespace donky

#endif  // DONKY_MONITOR_PROCESSOR_H_

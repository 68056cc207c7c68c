// The system calls that change an arena in the host's own address space. Each
// sets errno if it fails.
#ifndef DONKY_BACKENDS_IN_PROCESS_HOST_PAGES_H_
#define DONKY_BACKENDS_IN_PROCESS_HOST_PAGES_H_

#include "donky-core/monitor/backend.h"

namespace donky {

// The pages keep the key that they have.
constexpr int kSameKey = -1;

// MADV_GUARD_INSTALL and MADV_GUARD_REMOVE, which older headers lack.
constexpr int kInstallGuards = 102;
constexpr int kRemoveGuards = 103;

bool SetProtection(Range range, int prot, int key = kSameKey);
bool Advise(Range range, int advice);
bool MapInaccessible(const FileMapping& mapping, Backend::Source source);
// For new anonymous pages. It opens them for a moment, on the host's key.
bool ShareAnonVma(Range range);

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_HOST_PAGES_H_

#include "donky-core/backends/in-process/host-pages.h"

#include <sys/mman.h>
#include <sys/syscall.h>

namespace donky {

bool SetProtection(Range range, int prot, int key) {
  return syscall(key == kSameKey ? SYS_mprotect : SYS_pkey_mprotect,
                 range.begin, range.size(), prot, key) == 0;
}

bool Advise(Range range, int advice) {
  return syscall(SYS_madvise, range.begin, range.size(), advice) == 0;
}

// Without the advice, each child process that the host starts copies every page
// table, and a crash of the host dumps 120 GiB for each tenant.
bool MapInaccessible(const FileMapping& mapping, Backend::Source source) {
  const auto& [range, offset] = mapping;
  return syscall(SYS_mmap, range.begin, range.size(), PROT_NONE, source.flags(),
                 source.fd, offset) != -1 &&
         Advise(range, MADV_DONTFORK) && Advise(range, MADV_DONTDUMP);
}

// Linux merges neighbouring mappings only if they share an anon_vma, which they
// inherit from the mapping that they were split from. Touching a mapping while
// it is whole gives it one, so the kernel never has more mappings than
// AddressSpace has regions. Strict overcommit refuses, and loses only that.
bool ShareAnonVma(Range range) {
  if (!SetProtection(range, PROT_READ | PROT_WRITE)) return true;
  // The kernel does the touching, since an eviction may close the range first.
  syscall(SYS_getcpu, range.begin, nullptr, nullptr);
  return SetProtection(range, PROT_NONE) && Advise(range, MADV_DONTNEED);
}

}  // namespace donky

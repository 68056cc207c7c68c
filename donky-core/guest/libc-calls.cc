// The linker sends the frequent calls of libc here (--wrap), which saves each a
// trap. Calls from within libc still trap. An image may replace those for
// memory with its own.
#include <sys/syscall.h>
#include <sys/time.h>

#include <cerrno>
#include <ctime>

#include "donky/guest.h"

namespace {

long Call(long number, long a, long b, long c = 0, long d = 0) {
  const long result = donky_syscall(number, a, b, c, d, 0, 0);
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace

// Pointers, sizes and flags all arrive in integer registers.
// NOLINTBEGIN(*-reserved-identifier): the linker chooses these names.
extern "C" {

[[gnu::weak]] long __wrap_mmap(long address, long size, int prot, int flags) {
  return Call(SYS_mmap, address, size, prot, flags);
}
[[gnu::weak]] long __wrap_mmap64(long address, long size, int prot, int flags) {
  return Call(SYS_mmap, address, size, prot, flags);
}
[[gnu::weak]] long __wrap_munmap(long address, long size) {
  return Call(SYS_munmap, address, size);
}
[[gnu::weak]] long __wrap_mprotect(long address, long size, int prot) {
  return Call(SYS_mprotect, address, size, prot);
}
[[gnu::weak]] long __wrap_madvise(long address, long size, int advice) {
  return Call(SYS_madvise, address, size, advice);
}
long __wrap_clock_gettime(clockid_t clock, long to) {
  return Call(SYS_clock_gettime, clock, to);
}
long __wrap_gettimeofday(long to, long zone) {
  return Call(SYS_gettimeofday, to, zone);
}

}  // extern "C"
// NOLINTEND(*-reserved-identifier)

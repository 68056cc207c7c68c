// What V8 and Abseil would ask of the machine, and is slow or missing in a
// domain, which has no /proc or /sys. The linker sends them here.
#include <pthread.h>

#include <cerrno>
#include <new>

#include "engine/workers.h"

// NOLINTBEGIN(*-reserved-identifier): the linker chooses these names.
extern "C" {

// For the first thread, libc reads /proc/self/maps. V8 then goes by its own
// record of the stack, but asks again at each collection.
int __real_pthread_getattr_np(pthread_t thread, pthread_attr_t* attributes);
int __wrap_pthread_getattr_np(pthread_t thread, pthread_attr_t* attributes) {
  if (!donky::workers::IsWorker()) return ENOENT;
  return __real_pthread_getattr_np(thread, attributes);
}

// absl::base_internal::NumCPUs(). With more than one, a mutex spins at first.
int __wrap__ZN4absl13base_internal7NumCPUsEv() {
  return static_cast<int>(donky::workers::Limit()) + 1;
}

// absl::base_internal::NominalCPUFrequency(), which would sleep for several
// milliseconds when two threads first meet at a mutex. It only sets how often a
// waiter looks at its priority.
double __wrap__ZN4absl13base_internal19NominalCPUFrequencyEv() { return 3e9; }

// absl::base_internal::LowLevelAlloc::Alloc(), for a thread's record when it
// first waits for a mutex, which would map pages. Only Abseil's debugging aids,
// which are off, free what this gives.
void* __wrap__ZN4absl13base_internal13LowLevelAlloc5AllocEm(size_t size) {
  return operator new(size);
}

#ifdef __riscv
// v8::base::CPU::DetectFeatures(). V8 then makes code for RV64GC alone, as it
// was compiled, whatever a kernel or an emulator says of further extensions.
void __wrap__ZN2v84base3CPU14DetectFeaturesEv() {}
#endif

}  // extern "C"
// NOLINTEND(*-reserved-identifier)

// Two orderings that ThreadSanitizer cannot see by itself.
#include <sanitizer/tsan_interface.h>
#include <semaphore.h>

// NOLINTBEGIN(*-reserved-identifier): the tools choose these names.

// libc++ counts weak references in code that is not instrumented.
extern "C" __attribute__((visibility("default"))) const char*
__tsan_default_suppressions() {
  return "race:__on_zero_shared_weak";
}

// It knows that sem_post() releases, but has no interceptor for this.
extern "C" int __real_sem_clockwait(sem_t*, clockid_t, const timespec*);
extern "C" int __wrap_sem_clockwait(sem_t* semaphore, clockid_t clock,
                                    const timespec* until) {
  const int result = __real_sem_clockwait(semaphore, clock, until);
  if (result == 0) __tsan_acquire(semaphore);
  return result;
}
// NOLINTEND(*-reserved-identifier)

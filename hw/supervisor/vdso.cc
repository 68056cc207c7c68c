// Linked into the process, in place of the vDSO's clock.
#include "hw/supervisor/clock.h"

// NOLINTNEXTLINE(*-reserved-identifier): the linker chooses this name.
extern "C" int __wrap_clock_gettime(int /*clock*/, Time* time) {
  *time = Time::Now();
  return 0;
}

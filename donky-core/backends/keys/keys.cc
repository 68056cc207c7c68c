// Whether this machine can run `keys`.
#include <cpuid.h>
#include <sys/utsname.h>

#include <cerrno>

#include "donky-core/backends/helper.h"
#include "donky-core/backends/in-process/in-process.h"

namespace donky {
namespace {

bool CpuHasKeys() {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 &&
         (ecx & bit_OSPKE) != 0;
}

bool Probe(const char* helper_directory, donky_error* error) {
  Helper probe;
  if (!probe.Start(helper_directory, "donky-key-probe", error)) return false;
  int64_t failure = 0;
  const bool answered = probe.Receive(&failure);
  if (!answered && errno != EPIPE) {
    return Fail(error, DONKY_LIMIT, "donky-key-probe did not answer in time");
  }
  if (answered && failure != EIO) {
    return failure == 0 || FailErrno(error, static_cast<int>(failure),
                                     "allocate a protection key");
  }
  utsname system{};
  uname(&system);
  if (answered) {
    return Fail(error, DONKY_UNSUPPORTED,
                "Linux %s does not restore the key register after a signal; "
                "that takes 6.12.5 or later",
                system.release);
  }
  return Fail(error, DONKY_UNSUPPORTED,
              "Linux %s cannot deliver a signal while key 0 is denied; that "
              "takes 6.12 or later",
              system.release);
}

}  // namespace

bool CheckKeys(const char* helper_directory, donky_error* error) {
  static const bool cpu_has_keys = CpuHasKeys();
  if (!cpu_has_keys) {
    return Fail(error, DONKY_UNSUPPORTED,
                "the CPU has no protection keys, or the kernel or the "
                "hypervisor has turned them off");
  }
  static constinit Mutex mutex;
  static donky_error result{.code = DONKY_LIMIT};
  const Lock lock(mutex);
  // A lack of processes or descriptors may pass, so it is not remembered.
  if (result.code == DONKY_LIMIT && Probe(helper_directory, &result))
    result = {};
  *error = result;
  return error->code == DONKY_OK && CheckPages(helper_directory, error);
}

}  // namespace donky

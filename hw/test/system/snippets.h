// Instructions for a domain to run. They lie in the host's code, which a domain
// can run but not read.
#ifndef HW_TEST_SYSTEM_SNIPPETS_H_
#define HW_TEST_SYSTEM_SNIPPETS_H_

#include <sys/syscall.h>

#include "donky-core/test/actors.h"

asm(".include \"hw/bare/donky.inc\"");

// The address of a function of a0 to a2, for kExecute.
#define SNIPPET(text)                                               \
  ({                                                                \
    uint64_t address_;                                              \
    asm(".pushsection .text.snippets, \"ax\"; .balign 4; 99: " text \
        "\nret; .popsection; lla %0, 99b"                           \
        : "=r"(address_));                                          \
    address_;                                                       \
  })

namespace donky::test {

constexpr char kRiscv[] = "riscv";
constexpr long kOpenKey = 0;
// The supervisor gives it to all that the host maps.
constexpr long kHostKey = 1;

inline uint64_t AddressOf(const volatile void* pointer) {
  return reinterpret_cast<uint64_t>(pointer);
}

// With the monitor bit, which is as if the extension were not there.
inline uint64_t RunInHost(uint64_t code, uint64_t a = 0, uint64_t b = 0,
                          uint64_t c = 0) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<uint64_t (*)(uint64_t, uint64_t, uint64_t)>(code)(
      a, b, c);
}

inline void SetKey(uint64_t address, long key, int prot = 3) {
  ASSERT_EQ(syscall(SYS_pkey_mprotect, PageDown(address), kPageSize, prot, key),
            0);
}

}  // namespace donky::test

#endif  // HW_TEST_SYSTEM_SNIPPETS_H_

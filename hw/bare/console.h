// Output and exit, for code that sees the devices at their physical addresses.
#ifndef HW_BARE_CONSOLE_H_
#define HW_BARE_CONSOLE_H_

#include "hw/bare/riscv.h"
#include "hw/sim/devices.h"

namespace console {

inline void Put(char c) {
  while (!(riscv::At<volatile uint8_t>(CONSOLE_STATUS) & CONSOLE_READY)) {
  }
  riscv::At<volatile char>(CONSOLE_DATA) = c;
}

inline void Put(const char* text) {
  while (*text) Put(*text++);
}

// In hexadecimal.
inline void Put(uint64_t number) {
  Put("0x");
  int shift = 60;
  while (shift > 0 && number >> shift == 0) shift -= 4;
  for (; shift >= 0; shift -= 4) Put("0123456789abcdef"[number >> shift & 15]);
}

template <typename... Parts>
void Line(Parts... parts) {
  (Put(parts), ...);
  Put('\n');
}

[[noreturn]] inline void Exit(uint64_t status) {
  for (;;) riscv::At<volatile uint64_t>(SIM_EXIT) = status;
}

}  // namespace console

#endif  // HW_BARE_CONSOLE_H_

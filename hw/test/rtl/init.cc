// The first process of a Linux that boots on the RTL, where BusyBox and its
// libraries would cost minutes. It mounts /proc, and runs its arguments as a
// command. Before and after, it prints the hart's counters.
#include <stdint.h>

namespace {

// Linux's numbers.
constexpr long kMount = 40, kWrite = 64, kPpoll = 73, kExit = 93;
constexpr long kClone = 220, kExecve = 221, kWait4 = 260;
constexpr long kSigchld = 17;

template <typename... Arguments>
long Call(long number, Arguments... arguments) {
  const long words[5] = {(long)arguments...};  // NOLINT: pointers and numbers
  register long a0 asm("a0") = words[0];
  register long a1 asm("a1") = words[1];
  register long a2 asm("a2") = words[2];
  register long a3 asm("a3") = words[3];
  register long a4 asm("a4") = words[4];
  register long a7 asm("a7") = number;
  asm volatile("ecall"
               : "+r"(a0)
               : "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a7)
               : "memory");
  return a0;
}

// Prints "init NAME VALUE".
void Report(const char* name, uint64_t value) {
  char line[64];
  char* at = line;
  for (const char* text = "init "; *text;) *at++ = *text++;
  while (*name) *at++ = *name++;
  *at++ = ' ';
  uint64_t scale = 1;
  while (value / scale >= 10) scale *= 10;
  for (; scale > 0; scale /= 10) {
    *at++ = static_cast<char>('0' + value / scale % 10);
  }
  *at++ = '\n';
  Call(kWrite, 1, line, at - line);
}

}  // namespace

// `stack` has argc, argv and the environment.
extern "C" [[noreturn]] void Main(const uint64_t* stack) {
  uint64_t instructions = 0;
  asm volatile("rdinstret %0" : "=r"(instructions));
  Report("bootCycles", __builtin_readcyclecounter());
  Report("bootInstructions", instructions);
  Call(kMount, "proc", "/proc", "proc");
  if (Call(kClone, kSigchld) == 0) {
    Call(kExecve, stack[2], &stack[2], &stack[stack[0] + 2]);
    Call(kExit, 127);
  }
  int status = -1;
  Call(kWait4, -1, &status);
  Report("totalCycles", __builtin_readcyclecounter());
  Report("status", static_cast<unsigned>(status));
  for (;;) Call(kPpoll);
}

asm(".globl _start; _start: mv a0, sp; tail Main");

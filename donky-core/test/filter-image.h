// The entries of the image that tests filters. "Data" is the bridge's, where
// strings follow one another, each with its NUL.
#ifndef DONKY_TEST_FILTER_IMAGE_H_
#define DONKY_TEST_FILTER_IMAGE_H_

#include <sys/syscall.h>
#include <ucontext.h>

#include <csignal>
#include <cstdint>

namespace donky::test::filtered {

enum Entry : uint8_t {
  kData,          // -> the address of the data
  kSyscall,       // with a RawCall as data
  kSyscall32,     // number
  kSignalReturn,  // -> the call's result; the domain ends if it takes effect
  // These use libc, and return -errno if it fails.
  kLoad,       // a path as data -> size, with the file as data
  kCopy,       // two paths as data -> size
  kList,       // a path as data -> size, with the sorted names as data
  kTemporary,  // a folder as data -> what it wrote to a new file and read back
  kReadOnSignal,  // signal; its handler reads descriptor 4, or aborts
  // A Race in a region.
  kStartRacer,  // region -> pthread_create()'s result
  kRace,        // region, tries -> how many opened, and were denied
};

struct RawCall {
  long number;
  long arguments[6];
};

// The racer flips the last letter of the path between these, until it is told
// to stop.
constexpr char kAllowed = 'a';
constexpr char kForbidden = 'b';
struct Race {
  volatile bool stop;
  char path[1024];
};

// The host makes these too, as controls.

#ifdef __riscv

// Returns from a signal that never came, to `landing`. The kernel would take
// DKRU from the frame, and with it the monitor bit.
inline long ForgeSignalReturn(void (*landing)()) {
  struct {
    alignas(16) char stack[32 * 1024];
    siginfo_t info;
    ucontext_t frame;
    uint64_t records[16];
  } forged{};
  auto* registers = forged.frame.uc_mcontext.__gregs;
  registers[REG_PC] = reinterpret_cast<uintptr_t>(landing);
  registers[REG_SP] = reinterpret_cast<uintptr_t>(&forged.info);
  asm("mv %0, gp; mv %1, tp" : "=r"(registers[3]), "=r"(registers[REG_TP]));
  register long result asm("a0");
  asm volatile("mv t0, sp; mv sp, %1; li a7, %2; ecall; mv sp, t0"
               : "=&r"(result)
               : "r"(&forged.info), "I"(SYS_rt_sigreturn)
               : "t0", "a7", "memory");
  return result;
}

#else

inline long Syscall32(long number) {
  asm volatile("int $0x80"
               : "+a"(number)
               : "b"(0), "c"(0), "d"(0)
               : "r8", "r9", "r10", "r11", "memory");
  return static_cast<int>(number);
}

// Returns from a signal that never came, to `landing`. The frame has no
// floating-point state, so the kernel would reset the key register, which opens
// key 0 and with it the host.
inline long ForgeSignalReturn(void (*landing)()) {
  struct {
    alignas(16) char stack[32 * 1024];
    ucontext_t frame;
  } forged{};
  constexpr greg_t kUserSegments = 0x2b'0000'0000'0033;
  greg_t* registers = forged.frame.uc_mcontext.gregs;
  registers[REG_RIP] = reinterpret_cast<greg_t>(landing);
  registers[REG_RSP] = reinterpret_cast<greg_t>(&forged.frame) - 8;
  registers[REG_CSGSFS] = kUserSegments;
  long result = SYS_rt_sigreturn;
  void* stack = &forged.frame;
  asm volatile("xchg %1, %%rsp; syscall; xchg %1, %%rsp"
               : "+a"(result), "+b"(stack)
               :
               : "rcx", "r11", "memory");
  return result;
}

#endif

}  // namespace donky::test::filtered

#endif  // DONKY_TEST_FILTER_IMAGE_H_

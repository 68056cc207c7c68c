// The entries of the test image. Each is one behaviour or misbehaviour.
#ifndef DONKY_TEST_IMAGE_H_
#define DONKY_TEST_IMAGE_H_

#include <cstdint>

namespace donky::test {

enum Entry : uint8_t {
  kAdd,
  kAddresses,  // Of a global, a thread-local, the stack and code.
  kRead,       // address
  kWrite,      // address, value
  kExecute,    // address
  kSyscall,    // number, four arguments; by the instruction
  kSyscall32,  // number; by int 0x80
  kSyscallAt,  // the address of a syscall instruction, number, arguments
  kCallHost,   // Passes its words to the host, and returns the host's.
  kSpin,
  kSpinInSyscalls,
  kCrash,          // a Crash
  kForgeMessage,   // kind, and what to add to the serial
  kForgeToken,     // what to add to the token
  kRegisters,      // Yields with every register set; see image-registers.S.
  kDisturbFloats,  // Yields with other rounding modes and the direction flag
                   // set.
  kClock,  // Milliseconds to read it for; returns the first and the last.
};

enum Crash : uint8_t { kIllegal, kDivide, kBreakpoint, kOverflow, kAbort };

// What kRegisters puts in each register.
constexpr uint64_t kDomainSecret = 0x5ec2e75ec2e75ec2;

}  // namespace donky::test

#endif  // DONKY_TEST_IMAGE_H_

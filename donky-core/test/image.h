// The entries of the test image. Each is one behaviour or misbehaviour. A
// comment gives its words, and after "->" its results.
#ifndef DONKY_TEST_IMAGE_H_
#define DONKY_TEST_IMAGE_H_

#include <cstdint>

#include "donky/api.h"

namespace donky::test {

enum Entry : uint8_t {
  // image.cc
  kAdd,
  kAddresses,  // -> of a global, a thread-local, the stack, code and the gate
  kRead,       // address
  kWrite,      // address, value
  kExecute,    // address, three arguments -> its result
  kSyscall,    // number, four arguments; by the instruction
  kSyscall32,  // number; by int 0x80
  kSyscallAt,  // the address of a syscall instruction, number, arguments
  kCallHost,   // Passes its words to the host, and returns the host's.
  kSpin,
  kSpinInSyscalls,
  kSpinOn,  // the address of a Spin
  kWatch,   // the same, an address to read each turn -> how often it held 0
  kCrash,   // a Crash
  kForgeMessage,   // kind, what to add to the serial, entry, peer
  kForgeSyscall,   // number, five arguments; straight to the monitor
  kForgeToken,     // what to add to the token
  kRegisters,      // Yields with every register set; see image-registers.S.
  kDisturbFloats,  // Yields with other rounding modes and the direction flag.
  kAskMonitor,     // times to read its signal mask, and whether by message
  kClock,          // milliseconds -> the first reading, the last, their count
  kAllocate,       // bytes -> an address from malloc(), filled with ones, or 0
  kMemory,         // -> used, limit
  kBridge,         // -> the addresses of the bridge's data and shared bytes
  kCaller,         // whether to call the host -> the caller before and after
  kChildCreate,    // image, memory limit -> code, ID
  kSetNext,        // The domain that kRelay calls.
  kRelay,          // hops -> how many were made, and the code that ended them
  kOpenCode,       // whether to -> whether it has a code key
  kSum,         // number -> the total. It yields until a call to another entry.
  kNotify,      // times
  kRegistered,  // -> its own number, from a function of its own

  // image-threads.cc
  kStartThread,  // entry, its words -> pthread_create()'s result, a handle
  kJoinThread,   // handle -> the entry's results
  kCount,        // times to add 1 under a mutex -> the total so far
  kTakeTurns,    // side 0 or 1, turns; on a condition variable -> turns so far
  kMeet,         // how many -> thread ID, the address of its thread-local
  kWaitFor,      // milliseconds -> pthread_cond_timedwait()'s result
  kSleep,        // milliseconds -> errno, or 0

  // image-signals.cc
  kSetAction,        // signal, an Action -> errno, or 0
  kBlock,            // signal, whether to -> whether it was
  kRaise,            // signal, whether by kill() -> times caught
  kCaught,           // signal -> times, the last one's thread ID and address
  kSpinUntilCaught,  // signal
  kSpinInRegisters,  // the address of a Spin -> how many words changed
  kProbe,  // address, whether to write, value -> whether it could, the value

  // api-calls.cc: the function of that name, with its arguments -> a
  // donky_code,
  // and any results.
  kSelf,
  kDomainFree,
  kDomainRelease,
  kDomainPin,
  kDomainSignal,
  kKeyAlloc,
  kKeyAssign,
  kKeyFree,
  kRegionCreate,
  kRegionFree,
  kRegionProtect,
  kRegionFreeze,
  kRegionStash,
  kRegionThaw,
  kRegionAttach,  // -> code, address, size, rights
  kRegionDetach,
  kDcallAllow,
  kDcall,      // callee, entry, four words -> code, five words
  kLastError,  // -> code, the access, the address, a hash of the message
};

enum Crash : uint8_t { kIllegal, kDivide, kBreakpoint, kOverflow, kAbort };

// Every handler counts, makes a system call and overwrites the registers.
enum Action : uint8_t {
  kDefault,
  kIgnore,
  kHandle,
  kHandleOnce,
  kHandleByOpening,  // Makes the page of a fault writable.
  kHandleByCrashing,
  kHandleForEver,
};

// In shared memory. The domain counts turns until it is told to stop.
struct Spin {
  volatile uint64_t stop;
  volatile uint64_t turns;
};

// What kRegisters puts in each register.
constexpr uint64_t kDomainSecret = 0x5ec2e75ec2e75ec2;

// Each of the image's files serves its own entries.
void Serve(uint32_t entry, donky_words* words);
void ServeThreads(uint32_t entry, donky_words* words);
void ServeSignals(uint32_t entry, donky_words* words);
// The host has this one too.
void CallApi(uint32_t entry, donky_words* words);

}  // namespace donky::test

#endif  // DONKY_TEST_IMAGE_H_

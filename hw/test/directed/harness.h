// What a directed test is made of. It maps pages, runs a snippet of assembly in
// some mode, and checks the first trap.
#ifndef HW_TEST_DIRECTED_HARNESS_H_
#define HW_TEST_DIRECTED_HARNESS_H_

#include "hw/bare/riscv.h"

using namespace riscv;

// Every test runs on both cores. It must pass on those that it names, and fail
// on the other. A name that starts with "cycles:" means nothing on the model.
#define TEST(cores, name) TEST_NUMBERED(cores, name, __COUNTER__)
#define TEST_NUMBERED(cores, name, n) TEST_NAMED(cores, name, n)
#define TEST_NAMED(cores, name, n)                                             \
  static void Body##n();                                                       \
  [[gnu::used, gnu::section("tests")]] static Test test##n = {#cores " " name, \
                                                              Body##n};        \
  static void Body##n()

struct Test {
  const char* title;
  void (*body)();
};

// Ends the test as failed, unless they are equal.
#define EXPECT(actual, expected) \
  if (!Same(actual, expected, __FILE_NAME__ ":" STRING(__LINE__))) return
#define STRING(x) QUOTE(x)
#define QUOTE(x) #x
bool Same(uint64_t actual, uint64_t expected, const char* place);

// Reports a measurement.
void Figure(const char* name, uint64_t value);

// The address of a snippet, which ends in an ebreak. It gets a0 to a2, and may
// change the a, t and f registers, except t6. Instructions take four bytes.
#define CODE(text)                                          \
  ({                                                        \
    uint64_t address_;                                      \
    asm(".pushsection .text.snippets, \"ax\"; .balign 16\n" \
        ".option push; .option norvc; 99: " text            \
        "\nebreak; .option pop; .popsection; lla %0, 99b"   \
        : "=r"(address_));                                  \
    address_;                                               \
  })

struct Mode {
  uint64_t privilege;
  uint64_t dkru;
  uint64_t mstatus = 0;  // further bits
};

constexpr Mode Domain(uint64_t dkru = 0) { return {0, dkru}; }
constexpr Mode Monitor(uint64_t dkru = 0) { return {0, dkru | kMonitorBit}; }
// With access to user pages.
constexpr Mode Supervisor(uint64_t dkru = 0) { return {1, dkru, Bit(18)}; }
constexpr Mode Machine(uint64_t dkru = 0) { return {3, dkru}; }

// Who takes a trap, and its cause, as one number for EXPECT.
constexpr uint64_t ToMachine(uint64_t cause) { return cause | 0x300; }
constexpr uint64_t ToSupervisor(uint64_t cause) { return cause | 0x200; }
constexpr uint64_t ToMonitor(uint64_t cause) { return cause | 0x100; }
constexpr uint64_t kFinished = ToMachine(kBreakpoint);
constexpr uint64_t kStopped = ToMonitor(kDonkyException);

struct Outcome {
  uint64_t trap;
  uint64_t epc;
  uint64_t tval;
  uint64_t privilege;  // of the handler, or of the snippet if that is machine's
  uint64_t dkru;
  uint64_t a0;
};

// A test starts with paging on, page faults delegated to the supervisor, and
// ecall and the Donky exception to the monitor.
Outcome Run(Mode mode, uint64_t code, uint64_t a0 = 0, uint64_t a1 = 0,
            uint64_t a2 = 0);

constexpr uint64_t kData = kLeaf | kUser | kRead | kWrite;
constexpr uint64_t kSecret = 0x5ec2e7'5ec2e7;

struct Page {
  uint64_t address;           // virtual
  volatile uint64_t* memory;  // physical
};

// Maps one of four pages, and puts kSecret in its first word.
Page Map(uint64_t key, uint64_t flags = kData, int index = 0);

// From the root down. Entry 0 of each leads to the next.
extern uint64_t page_tables[3][512];

#endif  // HW_TEST_DIRECTED_HARNESS_H_

// Instructions for a domain to run, and ways to take its protection away.
#ifndef HW_TEST_SYSTEM_SNIPPETS_H_
#define HW_TEST_SYSTEM_SNIPPETS_H_

#include <sys/syscall.h>

#include "donky-core/backends/riscv/gate.h"
#include "donky-core/backends/riscv/host-thread.h"
#include "donky-core/test/actors.h"

asm(".include \"hw/bare/donky.inc\"\n"
    ".pushsection snippets, \"ax\"; .balign 4096; .popsection");

// The address of a function of a0 to a2, for kExecute.
#define SNIPPET(text)                                         \
  ({                                                          \
    OpenSnippets();                                           \
    uint64_t address_;                                        \
    asm(".pushsection snippets, \"ax\"; .balign 4; 99: " text \
        "\nret; .popsection; lla %0, 99b"                     \
        : "=r"(address_));                                    \
    address_;                                                 \
  })

extern "C" char snippets_begin[] asm("__start_snippets");
extern "C" char snippets_end[] asm("__stop_snippets");

namespace donky::test {

constexpr char kRiscv[] = "riscv";
constexpr donky_rule kRule{.number = SYS_getppid};
constexpr donky_filter kFilter{.rules = &kRule, .rule_count = 1};

inline uint64_t AddressOf(const volatile void* pointer) {
  return reinterpret_cast<uint64_t>(pointer);
}

// Key 0 is open to every domain. The monitor's first use would take it away.
inline bool PutOnKeyZero(void* begin, size_t size, int prot) {
  return riscv::HostThread::Current(nullptr) != nullptr &&
         syscall(SYS_pkey_mprotect, begin, size, prot, 0) == 0;
}

// Returns where they begin.
inline uint64_t OpenSnippets() {
  static const bool open = PutOnKeyZero(
      snippets_begin, AddressOf(snippets_end) - AddressOf(snippets_begin),
      PROT_READ | PROT_EXEC);
  EXPECT_TRUE(open);
  return AddressOf(snippets_begin);
}

class OpenPages : Immovable {
 public:
  explicit OpenPages(size_t size)
      : size_(size),
        begin_(static_cast<char*>(mmap(nullptr, size, PROT_NONE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    EXPECT_TRUE(PutOnKeyZero(begin_, size, kProtReadWrite));
  }
  ~OpenPages() { munmap(begin_, size_); }

  template <typename T>
  T* At(size_t offset) const {
    return reinterpret_cast<T*>(begin_ + offset);
  }

 private:
  size_t size_;
  char* begin_;
};

// While one lives, this thread's domains can run any code, as in the paper.
struct UncheckedFetches : Immovable {
  UncheckedFetches() { asm volatile("csrci ustatus, 4"); }
  ~UncheckedFetches() { asm volatile("csrsi ustatus, 4"); }
};

// A context with no domain and no key.
struct BareContext : riscv::GateContext {
  explicit BareContext(uint64_t pc) : GateContext{.dkru = riscv::kMonitorBit} {
    registers.integers[riscv::Registers::kPc] = pc;
  }

  riscv::GateExit Enter() {
    return riscv::Enter(this, &riscv::HostThread::attached->signal_stack);
  }
};

// With the monitor bit, which is as if the extension were not there.
inline uint64_t RunInHost(uint64_t code, uint64_t a = 0, uint64_t b = 0,
                          uint64_t c = 0) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<uint64_t (*)(uint64_t, uint64_t, uint64_t)>(code)(
      a, b, c);
}

// It has the slots of the domain that this thread ran last.
inline uint64_t Dkru() {
  uint64_t dkru = 0;
  asm volatile("csrr %0, dkru" : "=r"(dkru));
  return dkru;
}

}  // namespace donky::test

#endif  // HW_TEST_SYSTEM_SNIPPETS_H_

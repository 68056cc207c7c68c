// What a domain can and cannot ask of the kernel.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstring>

#include "donky-core/test/fixture.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Syscalls);

constexpr uint64_t kReadWrite = PROT_READ | PROT_WRITE;
constexpr uint64_t kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;

int64_t Ask(TestDomain& domain, donky_words words) {
  return domain.Call(kSyscall, words).result();
}

uint64_t Map(TestDomain& domain, uint64_t size, uint64_t prot = kReadWrite) {
  const int64_t address = Ask(domain, {{SYS_mmap, 0, size, prot, kAnonymous}});
  EXPECT_GT(address, 0);
  return static_cast<uint64_t>(address);
}

TEST_P(Syscalls, AreDeniedByDefault) {
  TestDomain domain(GetParam());
  const uint64_t before = domain.stats().denied_syscalls;
  uint64_t tried = 0;
  for (uint64_t number = 0; number < 470; ++number) {
    switch (number) {
      // A domain's own memory, clocks, threads and signals.
      case SYS_mmap:
      case SYS_clock_gettime:
      case SYS_gettimeofday:
      case SYS_getrandom:
      case SYS_getpid:
      case SYS_gettid:
      case SYS_set_tid_address:
      case SYS_clone3:
      case SYS_futex:
      case SYS_nanosleep:
      case SYS_clock_nanosleep:
      case SYS_sched_yield:
      case SYS_rt_sigaction:
      case SYS_rt_sigprocmask:
      case SYS_kill:
      case SYS_exit:
      case SYS_exit_group:
#ifdef __x86_64__
      case SYS_time:
      case SYS_pause:
      // Linux lets uretprobe and uprobe past seccomp, and refuses them itself.
      case 335:
      case 336:
#else
      case SYS_riscv_flush_icache:
      case SYS_riscv_hwprobe:
#endif
        continue;
      default:
        EXPECT_EQ(Ask(domain, {{number}}), -EPERM) << "system call " << number;
        tried++;
    }
  }
  EXPECT_EQ(domain.stats().denied_syscalls, before + tried);
}

TEST_P(Syscalls, ChangeOnlyTheCallersOwnMemory) {
  TestDomain domain(GetParam());
  TestDomain neighbour(GetParam());
  const uint64_t theirs = Map(neighbour, kPageSize);
  neighbour.Call(kWrite, {{theirs, 7}}).value();
  alignas(kPageSize) static volatile uint64_t hosts[kPageSize / 8] = {7};
  const auto attempts = [](uint64_t page) {
    return std::vector<donky_words>{
        {{SYS_mmap, page, kPageSize, kReadWrite, kAnonymous | MAP_FIXED}},
        {{SYS_madvise, page, kPageSize, MADV_DONTNEED}},
        {{SYS_mprotect, page, kPageSize, PROT_READ | PROT_WRITE | PROT_EXEC}},
        {{SYS_munmap, page, kPageSize}}};
  };
  for (const donky_words& words : attempts(Map(domain, kPageSize))) {
    EXPECT_GE(Ask(domain, words), 0);
  }
  const uint64_t code = PageDown(domain.Call(kAddresses).words.word[3]);
  for (const uint64_t page :
       {theirs, reinterpret_cast<uint64_t>(hosts), code}) {
    for (const donky_words& words : attempts(page)) {
      EXPECT_EQ(Ask(domain, words), -EPERM);
    }
  }
  const uint64_t own = Map(domain, kPageSize);
  for (const uint64_t size : {uint64_t{64 * kGiB}, ~uint64_t{0}, -own}) {
    EXPECT_EQ(Ask(domain, {{SYS_munmap, own, size}}), -EPERM);
  }
  EXPECT_EQ(Ask(domain, {{SYS_mmap, 0, kPageSize, kReadWrite, MAP_SHARED}}),
            -EPERM);
  EXPECT_EQ(hosts[0], 7U);
  EXPECT_EQ(neighbour.Call(kRead, {{theirs}}).value(), 7U);
}

TEST_P(Syscalls, GiveFreshPagesAndTakeFreedOnesAway) {
  TestDomain domain(GetParam());
  const uint64_t page = Map(domain, kPageSize);
  domain.Call(kWrite, {{page, 7}}).value();
  EXPECT_EQ(Ask(domain, {{SYS_munmap, page, kPageSize}}), 0);
  EXPECT_EQ(Map(domain, kPageSize), page);
  EXPECT_EQ(domain.Call(kRead, {{page}}).value(), 0U);
  EXPECT_EQ(Ask(domain, {{SYS_munmap, page, kPageSize}}), 0);
  ExpectFault(domain.Call(kRead, {{page}}), DONKY_ACCESS_READ, page);
}

TEST_P(Syscalls, CountPagesUntilTheyAreEmptied) {
  TestDomain domain(GetParam(), {.memory_limit = 16 * kMiB});
  const uint64_t size = 10 * kMiB;
  const uint64_t first = Map(domain, size);
  const donky_words second{{SYS_mmap, 0, size, kReadWrite, kAnonymous}};
  EXPECT_EQ(Ask(domain, second), -ENOMEM);
  EXPECT_EQ(Ask(domain, {{SYS_mprotect, first, size, PROT_NONE}}), 0);
  EXPECT_EQ(Ask(domain, second), -ENOMEM);
  EXPECT_EQ(Ask(domain, {{SYS_madvise, first, size, MADV_DONTNEED}}), 0);
  EXPECT_GT(Ask(domain, second), 0);
}

BACKEND_SUITE(InProcessMappings, {"keys", "pages", "riscv"});

TEST_P(InProcessMappings, CannotUseUpTheHostsMappings) {
  TestDomain domain(GetParam());
  const size_t before = CountMappings();
  const uint64_t area = Map(domain, 64 * kMiB, PROT_NONE);
  uint64_t page = area;
  for (; Ask(domain, {{SYS_mprotect, page, kPageSize, kReadWrite}}) == 0;
       page += 2 * kPageSize) {
    domain.Call(kWrite, {{page, 1}}).value();
  }
  EXPECT_GT(CountMappings(), before + 1000);
  EXPECT_LT(CountMappings(), before + 1200);
  // The kernel merges them again as the monitor does.
  EXPECT_EQ(Ask(domain, {{SYS_mprotect, area, page - area, kReadWrite}}), 0);
  EXPECT_LT(CountMappings(), before + 5);
}

#ifdef __x86_64__

BACKEND_SUITE(InProcessSyscalls, {"keys", "pages"});
BACKEND_SUITE(Spaces, {"spaces"});

TEST_P(Syscalls, AreDeniedByThe32BitEntryToo) {
  constexpr uint64_t kGetpid32 = 20;
  EXPECT_EQ(TestDomain(GetParam()).Call(kSyscall32, {{kGetpid32}}).result(),
            -EPERM);
}

TEST_P(InProcessSyscalls, AreTrappedInTheHostsCodeToo) {
  TestDomain domain(GetParam());
  void* code = mmap(nullptr, kPageSize, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, "\x0f\x05\xc3", 4);  // syscall; ret
  EXPECT_EQ(
      domain.Call(kSyscallAt, {{reinterpret_cast<uint64_t>(code), SYS_getppid}})
          .result(),
      -EPERM);
  munmap(code, kPageSize);
}

// Finds the helper program's one `syscall; ret`, as an attacker would.
uint64_t FindSyscallSite(TestDomain& domain) {
  uint64_t address = PageDown(domain.Call(kAddresses).words.word[4]);
  while ((domain.Call(kRead, {{address}}).value() & 0xffffff) != 0xc3050f &&
         !testing::Test::HasFailure()) {
    address++;
  }
  return address;
}

TEST_P(Spaces, HoldADomainThatSkipsTheMonitor) {
  TestDomain domain(GetParam(), {.memory_limit = 16 * kMiB});
  const uint64_t site = FindSyscallSite(domain);
  const uint64_t area = Map(domain, kGiB, PROT_NONE);
  const auto direct = [&](uint64_t number, uint64_t a, uint64_t b, uint64_t c) {
    return domain.Call(kSyscallAt, {{site, number, a, b, c}}).result();
  };
  const uint64_t seen = domain.stats().syscalls;
  EXPECT_EQ(direct(SYS_mprotect, area, kMiB, kReadWrite), -EPERM);
  EXPECT_EQ(direct(SYS_sigaltstack, 0, 0, 0), 0);
  for (const uint64_t number : std::initializer_list<uint64_t>{
           SYS_getppid, SYS_open, SYS_socket, SYS_fork, SYS_mmap, SYS_prctl,
           SYS_madvise, SYS_arch_prctl}) {
    EXPECT_EQ(direct(number, 0, 0, 0), -EPERM) << "system call " << number;
  }
  EXPECT_EQ(domain.stats().syscalls, seen);
}

#endif  // __x86_64__

}  // namespace
}  // namespace donky::test

// What hw/patches/linux/ adds to the kernel, without the monitor. Asking for
// the extension changes a process for good, so each test needs its own.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csetjmp>
#include <fstream>
#include <future>
#include <set>
#include <thread>

#include "donky-core/backends/riscv/kernel.h"

#define READ(csr)                                  \
  ({                                               \
    uint64_t value_;                               \
    asm volatile("csrr %0, " #csr : "=r"(value_)); \
    value_;                                        \
  })
#define WRITE(csr, value) \
  asm volatile("csrw " #csr ", %0" ::"r"(value) : "memory")
#define READ_DKRU() READ(0x046)
#define READ_USCRATCH() READ(0x040)
#define WRITE_DKRU(value) WRITE(0x046, value)
#define WRITE_USCRATCH(value) WRITE(0x040, value)

namespace donky::riscv {
namespace {

constexpr uint64_t kMonitorBit = uint64_t{1} << 63;
constexpr uint64_t kWriteDisable = 1 << 10;
constexpr size_t kPage = 4096;
constexpr int kReadWrite = PROT_READ | PROT_WRITE;

long AllocateKey() { return syscall(SYS_pkey_alloc, 0, 0); }

char* MapPage(long key = -1) {
  void* page =
      mmap(nullptr, kPage, kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT_EQ(syscall(SYS_pkey_mprotect, page, kPage, kReadWrite, key), 0);
  return static_cast<char*>(page);
}

int Delegate() {
  static thread_local uintptr_t stack_word = 0;
  return prctl(kDelegate, &stack_word, abort, 0, 0) == 0 ? 0 : errno;
}

std::set<int> KeysInUse() {
  std::set<int> keys;
  std::ifstream smaps("/proc/self/smaps");
  for (std::string word; smaps >> word;) {
    if (int key = 0; word == "ProtectionKey:" && smaps >> key) keys.insert(key);
  }
  return keys;
}

sigjmp_buf resume;
int code_of_signal;

// Returns the signal's si_code, or 0 if there is no signal.
int CodeOf(int signal, void (*work)(char*, uint64_t), char* at = nullptr,
           uint64_t value = 0) {
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* info, void*) {
    code_of_signal = info->si_code;
    siglongjmp(resume, 1);
  };
  sigaction(signal, &action, nullptr);
  if (sigsetjmp(resume, 1) != 0) return code_of_signal;
  work(at, value);
  return 0;
}

// Without delegation, the way back to the monitor bit is a signal's handler.
bool Writes(char* page, uint64_t slots) {
  static volatile bool written;
  written = false;
  const auto write = [](char* at, uint64_t dkru) {
    WRITE_DKRU(dkru);
    *at = 1;
    written = true;
    READ_DKRU();
  };
  EXPECT_EQ(CodeOf(SIGSEGV, write, page, slots), SEGV_PKUERR);
  return written;
}

bool IsResident(char* page) {
  unsigned char resident = 0;
  EXPECT_EQ(mincore(page, kPage, &resident), 0);
  return (resident & 1) != 0;
}

// The magic number of the first record after the floating-point registers.
uint32_t FirstRecordOfAFrame() {
  static uint32_t magic = 1;
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t*, void* frame) {
    void* registers = RegistersIn(static_cast<ucontext_t*>(frame));
    magic = static_cast<uint32_t*>(registers)[-2];
  };
  sigaction(SIGUSR1, &action, nullptr);
  raise(SIGUSR1);
  return magic;
}

void ExpectPlainProcess() {
  EXPECT_EQ(CodeOf(SIGILL, [](char*, uint64_t) { READ_DKRU(); }), ILL_ILLOPC);
  EXPECT_EQ(FirstRecordOfAFrame(), 0U);
  std::set<int> keys = KeysInUse();
  keys.erase(0);
  EXPECT_TRUE(keys.empty());
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto* hint = reinterpret_cast<void*>(uintptr_t{1} << 36);
  EXPECT_EQ(mmap(hint, kPage, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), hint);
}

TEST(Linux, LeavesAProgramThatDoesNotAskAsItWas) { ExpectPlainProcess(); }

TEST(Baseline, HasNoKeysAndNoDelegation) {
  EXPECT_EQ(AllocateKey(), -1);
  EXPECT_EQ(errno, ENOSPC);
  EXPECT_EQ(Delegate(), ENODEV);
  ExpectPlainProcess();
}

TEST(Linux, PutsAllTenBitsOfAKeyInThePageTable) {
  for (long key = 2; key < 1024; ++key) ASSERT_EQ(AllocateKey(), key);
  EXPECT_EQ(AllocateKey(), -1);
  for (const uint64_t key : {2U, 31U, 32U, 512U, 682U, 1023U}) {
    char* page = MapPage(static_cast<long>(key));
    *page = 0;
    EXPECT_TRUE(Writes(page, key));
    EXPECT_FALSE(Writes(page, key | kWriteDisable));
    for (int bit = 0; bit < 10; ++bit) {
      EXPECT_FALSE(Writes(page, key ^ 1U << bit));
    }
  }
  EXPECT_EQ(syscall(SYS_pkey_free, 700), 0);
  EXPECT_EQ(syscall(SYS_pkey_mprotect, MapPage(), kPage, 0, 700), -1);
  EXPECT_EQ(AllocateKey(), 700);
}

TEST(Linux, KeepsAPagesKeyUntilItIsGivenAnother) {
  const auto key = static_cast<uint64_t>(AllocateKey());
  char* page = MapPage(static_cast<long>(key));
  *page = 0;
  mprotect(page, kPage, PROT_NONE);
  mprotect(page, kPage, kReadWrite);
  page = static_cast<char*>(
      mremap(page, kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, MapPage()));
  EXPECT_FALSE(Writes(page, 0));
  EXPECT_TRUE(Writes(page, key));
  syscall(SYS_pkey_mprotect, page, kPage, kReadWrite, 0);
  EXPECT_TRUE(Writes(page, 0));
}

TEST(Linux, FillsNoPageForADomainThatLacksItsKey) {
  const long key = AllocateKey();
  char* page = MapPage(key);
  EXPECT_FALSE(Writes(page, 0));
  EXPECT_FALSE(IsResident(page));
  EXPECT_TRUE(Writes(page, static_cast<uint64_t>(key)));
  EXPECT_TRUE(IsResident(page));
}

TEST(Linux, KeepsTheRegistersOfEachThread) {
  AllocateKey();
  const auto keep = [](uint64_t value) {
    EXPECT_EQ(READ_DKRU(), kMonitorBit);
    EXPECT_EQ(READ_USCRATCH(), 0U);
    WRITE_DKRU(kMonitorBit | value);
    WRITE_USCRATCH(value);
    for (int i = 0; i < 100; ++i) {
      usleep(10);
      ASSERT_EQ(READ_DKRU(), kMonitorBit | value);
      ASSERT_EQ(READ_USCRATCH(), value);
    }
  };
  keep(1);
  std::thread first(keep, 2);
  std::thread second(keep, 3);
  first.join();
  second.join();
  EXPECT_EQ(READ_USCRATCH(), 1U);
}

TEST(Linux, RestoresTheRegistersFromASignalsFrame) {
  AllocateKey();
  WRITE_USCRATCH(5);
  EXPECT_EQ(FirstRecordOfAFrame(), uint32_t{kDelegate});
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t*, void* frame) {
    WRITE_DKRU(kMonitorBit | 9);
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the frame goes on.
    RegistersIn(static_cast<ucontext_t*>(frame))->uscratch += 2;
  };
  sigaction(SIGUSR1, &action, nullptr);
  raise(SIGUSR1);
  EXPECT_EQ(READ_DKRU(), kMonitorBit);
  EXPECT_EQ(READ_USCRATCH(), 7U);
}

TEST(Linux, LeavesNothingOnKey0AndLetsOlderThreadsGoOn) {
  std::promise<void> delegated;
  auto older = std::async(std::launch::async, [&] {
    delegated.get_future().wait();
    return KeysInUse();
  });
  EXPECT_EQ(KeysInUse(), std::set{0});
  ASSERT_EQ(Delegate(), 0);
  EXPECT_EQ(Delegate(), EBUSY);
  // This thread's check of fetches must not bind the other.
  WRITE(0x000, 4);
  MapPage();
  sbrk(1 << 20);
  EXPECT_NE(mmap(nullptr, kPage, kReadWrite, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
            MAP_FAILED);
  delegated.set_value();
  EXPECT_EQ(older.get(), std::set{kHostKey});
}

TEST(Linux, CarriesItAllIntoAForkAndNothingPastExec) {
  ASSERT_EQ(Delegate(), 0);
  WRITE_USCRATCH(5);
  if (fork() == 0) {
    MapPage();
    if (KeysInUse() != std::set{kHostKey} || READ_USCRATCH() != 5 ||
        Delegate() != EBUSY) {
      _exit(1);
    }
    execl("/proc/self/exe", "child", "--gtest_filter=*DoesNotAsk*", nullptr);
  }
  int status = -1;
  wait(&status);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace donky::riscv

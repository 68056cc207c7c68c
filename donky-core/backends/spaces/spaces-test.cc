// What hijacked code in a space can do to the views that it has been given, and
// to the agent that takes them away.
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <filesystem>
#include <fstream>

#include "donky-core/backends/spaces/protocol.h"
#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(HijackedSpaces, {"spaces"});

constexpr uint64_t kOpen = PROT_READ | PROT_WRITE;

// A domain that borrows the helper program's `syscall; ret`.
class Hijacked : public TestDomain {
 public:
  explicit Hijacked(donky_doorbells doorbells = {})
      : TestDomain("spaces", {.doorbells = doorbells}) {
    while ((Read(site_) & 0xffffff) != 0xc3050f &&
           !testing::Test::HasFailure()) {
      site_++;
    }
  }

  uint64_t Read(uint64_t address) { return Call(kRead, {{address}}).value(); }

  int64_t Syscall(uint64_t number, uint64_t a, uint64_t b, uint64_t c) {
    return Call(kSyscallAt, {{site_, number, a, b, c}}).result();
  }

  int64_t Syscall4(uint64_t number, uint64_t a, uint64_t b, uint64_t c,
                   uint64_t d) {
    // mov $d, %r10; mov $site, %r11; jmp *%r11. Each constant is one word.
    const uint64_t code = MapPages(id(), kPageSize, kOpen | PROT_EXEC);
    uint64_t at = code;
    for (const uint64_t word : {0xba49'9090'9090'9090, d, 0xbb49'9090'9090'9090,
                                site_, uint64_t{0xe3ff41}}) {
      Call(kWrite, {{std::exchange(at, at + 8), word}}).value();
    }
    return Call(kSyscallAt, {{code, number, a, b, c}}).result();
  }

  // The address of each word that the helper program can write.
  std::vector<uint64_t> HelpersWords() {
    std::vector<uint64_t> words;
    constexpr uint64_t kBase = spaces::kHelperArea.begin;
    const auto count =
        static_cast<uint16_t>(Read(kBase + offsetof(Elf64_Ehdr, e_phnum)));
    for (size_t i = 0; i < count; ++i) {
      const uint64_t at = kBase + sizeof(Elf64_Ehdr) + i * sizeof(Elf64_Phdr);
      if (Read(at) != (uint64_t{PF_R | PF_W} << 32 | PT_LOAD)) continue;
      const uint64_t begin = Read(at + offsetof(Elf64_Phdr, p_vaddr));
      const uint64_t size = Read(at + offsetof(Elf64_Phdr, p_memsz));
      for (uint64_t word = begin; word < begin + size; word += 8) {
        words.push_back(word);
      }
    }
    return words;
  }

  void FillHelper(uint64_t value) {
    for (const uint64_t word : HelpersWords())
      Call(kWrite, {{word, value}}).value();
  }

  // Takes a checkpoint, and calls `spoil` and `check` around resets until one
  // of those has kept the space. A busy machine may replace it instead.
  void AroundResetInPlace(const std::function<void()>& spoil,
                          const std::function<void()>& check) {
    ASSERT_TRUE(donky_domain_checkpoint(get(), nullptr));
    ASSERT_TRUE(Eventually([&] {
      spoil();
      const uint64_t before = ProcessId();
      EXPECT_TRUE(donky_domain_reset(get(), nullptr));
      check();
      return ProcessId() == before;
    }));
  }

  uint64_t ProcessId() {
    const uint64_t control = Call(kBridge).value() -
                             offsetof(donky_bridge, data) +
                             offsetof(donky_bridge, backend);
    const auto thread = static_cast<uint32_t>(
        Read(control + offsetof(spaces::Control, thread)));
    std::ifstream status("/proc/" + std::to_string(thread) + "/status");
    std::string word;
    while (status >> word && word != "Tgid:") {
    }
    uint64_t id = 0;
    status >> id;
    EXPECT_NE(id, 0U);
    return id;
  }

 private:
  uint64_t site_ = PageDown(Call(kAddresses).words.word[4]);
};

constexpr char kNoPageMap[] = "root needs CAP_SYS_PTRACE to reset in place";

bool ResetsInPlace() {
  Hijacked domain;
  const std::string id = std::to_string(domain.ProcessId());
  return std::ifstream("/proc/" + id + "/pagemap").is_open();
}

TEST_P(HijackedSpaces, CannotMakeAReadOnlyViewWritable) {
  Hijacked domain;
  const Shared shared;
  const uint64_t view = shared.With(domain.id());
  domain.Call(kWrite, {{view, 1}}).value();

  Do(DONKY_HOST, kKeyAssign, shared.key, domain.id(), DONKY_READ);
  EXPECT_EQ(domain.Syscall(SYS_mprotect, view, kPageSize, kOpen), -EPERM);
  ExpectFault(domain.Call(kWrite, {{view, 2}}), DONKY_ACCESS_WRITE, view);
  EXPECT_EQ(shared[0], 1U);
}

TEST_P(HijackedSpaces, CannotOpenWhereAViewWas) {
  Hijacked domain;
  const Shared shared;
  const uint64_t view = shared.With(domain.id());
  shared[0] = 7;
  EXPECT_EQ(domain.Read(view), 7U);

  Do(DONKY_HOST, kKeyAssign, shared.key, domain.id(), 0);
  EXPECT_EQ(domain.Syscall(SYS_mprotect, view, kPageSize, kOpen), -EPERM);
  ExpectFault(domain.Call(kRead, {{view}}), DONKY_ACCESS_READ, view);
}

TEST_P(HijackedSpaces, CannotChangeTheAgentsCodeOrOrders) {
  for (const uint64_t page : {spaces::kHelperArea.begin, spaces::kOrderPage}) {
    Hijacked domain;
    // A call that it may make gets through.
    EXPECT_EQ(domain.Syscall(SYS_sigaltstack, 0, 0, 0), 0);
    EXPECT_EQ(domain.Syscall(SYS_mprotect, page, kPageSize, kOpen), -EPERM);
    EXPECT_EQ(domain.Syscall(SYS_madvise, page, kPageSize, MADV_DONTNEED),
              -EPERM);
    ExpectFault(domain.Call(kWrite, {{page}}), DONKY_ACCESS_WRITE, page);
  }
}

TEST_P(HijackedSpaces, CannotMakeTheAgentsCallsOrTheTemplates) {
  Hijacked domain;
  for (const uint64_t number : std::initializer_list<uint64_t>{
           SYS_recvfrom, SYS_recvmsg, SYS_write, SYS_close, SYS_mmap,
           SYS_mremap, SYS_munmap, SYS_clone, SYS_seccomp, SYS_tgkill,
           SYS_rt_sigaction, SYS_wait4, SYS_getpid, SYS_dup2, SYS_setrlimit,
           SYS_mprotect, SYS_pkey_mprotect, SYS_madvise}) {
    EXPECT_EQ(domain.Syscall(number, 0, 0, 0), -EPERM) << "call " << number;
  }
}

TEST_P(HijackedSpaces, CanWriteOnlyOneFixedByteToADoorbell) {
  int ends[2];
  ASSERT_EQ(pipe2(ends, O_NONBLOCK | O_CLOEXEC), 0);
  const UniqueFd owned[] = {UniqueFd(ends[0]), UniqueFd(ends[1])};
  Hijacked domain({ends[1], ends[1]});
  constexpr uint64_t kByte = spaces::kOrderPage;
  for (const uint64_t fd : std::initializer_list<uint64_t>{
           spaces::kNotifyFile, spaces::kAttentionFile}) {
    EXPECT_EQ(domain.Syscall(SYS_write, fd, kByte, 1), 1);
    EXPECT_EQ(domain.Syscall(SYS_write, fd, kByte, 2), -EPERM);
    EXPECT_EQ(domain.Syscall(SYS_write, fd, kByte, 4 * kGiB + 1), -EPERM);
    EXPECT_EQ(domain.Syscall(SYS_write, fd, kByte + 1, 1), -EPERM);
    EXPECT_EQ(domain.Syscall(SYS_write, fd, kByte + 4 * kGiB, 1), -EPERM);
  }
  EXPECT_EQ(domain.Syscall(SYS_write, 0, kByte, 1), -EPERM);
}

TEST_P(HijackedSpaces, LoseAViewAfterWipingTheHelpersData) {
  for (const unsigned rights : {0U, unsigned{DONKY_READ}}) {
    Hijacked domain;
    const Shared shared;
    const uint64_t view = shared.With(domain.id());
    domain.FillHelper(0);
    domain.Call(kWrite, {{view, 1}}).value();

    Do(DONKY_HOST, kKeyAssign, shared.key, domain.id(), rights);
    ExpectFault(domain.Call(kWrite, {{view, 2}}), DONKY_ACCESS_WRITE, view);
    EXPECT_EQ(shared[0], 1U);
  }
}

TEST_P(HijackedSpaces, LeaveNothingInTheHelpersDataAfterAReset) {
  if (!ResetsInPlace()) GTEST_SKIP() << kNoPageMap;
  Hijacked domain;
  constexpr uint64_t kMark = 0x5ec2e7;
  const std::vector<uint64_t> words = domain.HelpersWords();
  const auto marks = [&] {
    return std::ranges::count_if(
        words, [&](uint64_t word) { return domain.Read(word) == kMark; });
  };
  domain.AroundResetInPlace(
      [&] {
        domain.FillHelper(kMark);
        EXPECT_EQ(marks(), words.size());
      },
      [&] { EXPECT_EQ(marks(), 0); });
}

TEST_P(HijackedSpaces, LeaveNothingInTheirThreadAfterAReset) {
  if (!ResetsInPlace()) GTEST_SKIP() << kNoPageMap;
  Hijacked domain;
  const uint64_t mask = domain.AddressOfGlobal();
  const auto blocked = [&] {
    EXPECT_EQ(domain.Syscall4(SYS_rt_sigprocmask, SIG_BLOCK, 0, mask, 8), 0);
    return domain.Read(mask);
  };
  domain.AroundResetInPlace(
      [&] {
        domain.Call(kWrite, {{mask, 1 << (SIGUSR1 - 1)}}).value();
        domain.Syscall4(SYS_rt_sigprocmask, SIG_BLOCK, mask, 0, 8);
        EXPECT_NE(blocked(), 0U);
      },
      [&] { EXPECT_EQ(blocked(), 0U); });
}

TEST_P(HijackedSpaces, LeaveNothingOnTheirSignalStackAfterAReset) {
  if (!ResetsInPlace()) GTEST_SKIP() << kNoPageMap;
  Hijacked domain;
  const uint64_t bottom = domain.Call(kBridge).value() -
                          offsetof(donky_bridge, data) -
                          DONKY_SIGNAL_STACK_SIZE;
  domain.AroundResetInPlace([&] { domain.Call(kWrite, {{bottom, 7}}).value(); },
                            [&] { EXPECT_EQ(domain.Read(bottom), 0U); });
}

TEST_P(HijackedSpaces, FindNoOrdersAfterAReset) {
  if (!ResetsInPlace()) GTEST_SKIP() << kNoPageMap;
  Hijacked domain;
  domain.AroundResetInPlace([] {}, [] {});
  for (size_t at = 0; at < spaces::kOrdersSize; at += sizeof(uint64_t)) {
    ASSERT_EQ(domain.Read(spaces::kOrderPage + at), 0U) << at;
  }
}

TEST_P(HijackedSpaces, CannotChangeWhatAResetCopiesFrom) {
  if (!ResetsInPlace()) GTEST_SKIP() << kNoPageMap;
  for (const uint64_t page :
       {spaces::kHelperDataCopy, spaces::kCheckpointView.begin}) {
    Hijacked domain;
    domain.AroundResetInPlace([] {}, [] {});
    domain.Read(page);
    EXPECT_EQ(domain.Syscall(SYS_mprotect, page, kPageSize, kOpen), -EPERM);
    ExpectFault(domain.Call(kWrite, {{page}}), DONKY_ACCESS_WRITE, page);
  }
}

// Stopping it from outside stands for code that ignores the request to exit.
TEST_P(HijackedSpaces, AreReplacedIfTheirThreadOutstaysAReset) {
  if (!ResetsInPlace()) GTEST_SKIP() << kNoPageMap;
  Hijacked domain;
  domain.AroundResetInPlace([] {}, [] {});
  const uint64_t global = domain.AddressOfGlobal();
  const uint64_t saved = domain.Read(global);
  domain.Call(kWrite, {{global, saved + 1}}).value();
  const uint64_t before = domain.ProcessId();
  ASSERT_EQ(kill(static_cast<pid_t>(before), SIGSTOP), 0);
  EXPECT_TRUE(donky_domain_reset(domain.get(), nullptr));
  EXPECT_NE(domain.ProcessId(), before);
  EXPECT_EQ(domain.Read(global), saved);
}

// Reading a hole in a memory file makes the kernel fill it.
TEST_P(HijackedSpaces, GetNoUnchargedPagesFromACheckpoint) {
  TestDomain domain(GetParam());
  constexpr uint64_t kStep = 128 * kKiB;
  const uint64_t area = MapPages(domain.id(), 256 * kStep, PROT_NONE);
  for (uint64_t at = area; at < area + 256 * kStep; at += kStep) {
    EXPECT_EQ(
        domain.Call(kSyscall, {{SYS_mprotect, at, kPageSize, kOpen}}).result(),
        0);
    domain.Call(kWrite, {{at, 1}}).value();
  }
  ASSERT_TRUE(donky_domain_checkpoint(domain.get(), nullptr));
  uint64_t size = 0;
  for (const auto& fd : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code gone;
    const std::string name = std::filesystem::read_symlink(fd, gone);
    if (name.starts_with("/memfd:donky-snapshot")) size += fd.file_size();
  }
  EXPECT_GT(size, 256 * kPageSize);
  EXPECT_LE(size, domain.stats().memory);
}

TEST_P(HijackedSpaces, CannotSleepForATime) {
  Hijacked domain;
  const uint64_t word = domain.AddressOfGlobal();
  domain.Call(kWrite, {{word, 0}}).value();
  EXPECT_EQ(domain.Syscall4(SYS_futex, word, FUTEX_WAIT, 1, 0), -EAGAIN);
  for (const uint64_t time : {word, uint64_t{8}, uint64_t{1} << 32}) {
    EXPECT_EQ(domain.Syscall4(SYS_futex, word, FUTEX_WAIT, 1, time), -EPERM);
  }
}

TEST_P(HijackedSpaces, AreEndedIfTheyBlockInterrupts) {
  Hijacked domain;
  const uint64_t mask = domain.AddressOfGlobal();
  domain.Call(kWrite, {{mask, 1 << (spaces::kInterruptSignal - 1)}}).value();
  EXPECT_EQ(domain.Syscall4(SYS_rt_sigprocmask, SIG_BLOCK, mask, 0, 8), 0);
  ExpectEnd(domain.Call(kSpin, {}, 30 * kMillisecond), DONKY_TIMEOUT,
            "did not stop");
}

}  // namespace
}  // namespace donky::test

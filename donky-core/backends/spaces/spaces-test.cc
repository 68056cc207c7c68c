// What hijacked code in a space can do to the views that it has been given, and
// to the agent that takes them away.
#include <elf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "donky-core/backends/spaces/protocol.h"
#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(HijackedSpaces, {"spaces"});

constexpr uint64_t kOpen = PROT_READ | PROT_WRITE;

// A domain that borrows the helper program's `syscall; ret`.
class Hijacked : public TestDomain {
 public:
  Hijacked() : TestDomain("spaces", {.max_objects = 1}) {
    while ((Read(site_) & 0xffffff) != 0xc3050f &&
           !testing::Test::HasFailure()) {
      site_++;
    }
  }

  uint64_t site() const { return site_; }
  uint64_t Read(uint64_t address) { return Call(kRead, {{address}}).value(); }

  int64_t Syscall(uint64_t number, uint64_t a, uint64_t b, uint64_t c) {
    return Call(kSyscallAt, {{site_, number, a, b, c}}).result();
  }

  // Zeroes all that the helper program can write.
  void WipeHelper() {
    constexpr uint64_t kBase = spaces::kHelperArea.begin;
    const auto count =
        static_cast<uint16_t>(Read(kBase + offsetof(Elf64_Ehdr, e_phnum)));
    for (size_t i = 0; i < count; ++i) {
      const uint64_t at = kBase + sizeof(Elf64_Ehdr) + i * sizeof(Elf64_Phdr);
      if (Read(at) != (uint64_t{PF_R | PF_W} << 32 | PT_LOAD)) continue;
      const uint64_t begin = Read(at + offsetof(Elf64_Phdr, p_vaddr));
      const uint64_t size = Read(at + offsetof(Elf64_Phdr, p_memsz));
      for (uint64_t word = begin; word < begin + size; word += 8) {
        Call(kWrite, {{word, 0}}).value();
      }
    }
  }

 private:
  uint64_t site_ = PageDown(Call(kAddresses).words.word[4]);
};

TEST_P(HijackedSpaces, CannotMakeAReadOnlyViewWritable) {
  Hijacked domain;
  const Shared shared;
  const uint64_t view = shared.With(domain.id());
  EXPECT_EQ(domain.Syscall(SYS_mprotect, view, kPageSize, PROT_READ), 0);
  EXPECT_EQ(domain.Syscall(SYS_mprotect, view, kPageSize, kOpen), 0);
  domain.Call(kWrite, {{view, 1}}).value();

  Do(DONKY_HOST, kKeyAssign, shared.key, domain.id(), DONKY_READ);
  EXPECT_EQ(domain.Syscall(SYS_mprotect, view, kPageSize, kOpen), -EACCES);
  ExpectFault(domain.Call(kWrite, {{view, 2}}), DONKY_ACCESS_WRITE, view);
  EXPECT_EQ(shared[0], 1U);
}

TEST_P(HijackedSpaces, FindOnlyTheirOwnZerosWhereAViewWas) {
  Hijacked domain;
  const Shared shared;
  const uint64_t view = shared.With(domain.id());
  shared[0] = 7;
  EXPECT_EQ(domain.Read(view), 7U);

  Do(DONKY_HOST, kKeyAssign, shared.key, domain.id(), 0);
  EXPECT_EQ(domain.Syscall(SYS_mprotect, view, kPageSize, kOpen), 0);
  EXPECT_EQ(domain.Read(view), 0U);
  domain.Call(kWrite, {{view, 8}}).value();
  EXPECT_EQ(shared[0], 7U);
}

TEST_P(HijackedSpaces, CannotChangeTheAgentsCodeOrOrders) {
  for (const uint64_t page : {spaces::kHelperArea.begin, spaces::kOrderPage}) {
    Hijacked domain;
    const uint64_t own = PageDown(domain.AddressOfGlobal());
    EXPECT_EQ(domain.Syscall(SYS_mprotect, own, kPageSize, kOpen), 0);
    EXPECT_EQ(domain.Syscall(SYS_mprotect, page, kPageSize, kOpen), -EPERM);
    EXPECT_EQ(domain.Syscall(SYS_madvise, page, kPageSize, MADV_DONTNEED),
              -EPERM);
    ExpectFault(domain.Call(kWrite, {{page}}), DONKY_ACCESS_WRITE, page);
  }
}

TEST_P(HijackedSpaces, CannotMakeTheAgentsCallsOrTheTemplates) {
  Hijacked domain;
  for (const uint64_t number : std::initializer_list<uint64_t>{
           SYS_recvmsg, SYS_write, SYS_close, SYS_mmap, SYS_mremap, SYS_munmap,
           SYS_clone, SYS_seccomp, SYS_tgkill, SYS_rt_sigaction, SYS_wait4,
           SYS_getpid, SYS_dup2, SYS_setrlimit}) {
    EXPECT_EQ(domain.Syscall(number, 0, 0, 0), -EPERM) << "call " << number;
  }
}

TEST_P(HijackedSpaces, LoseAViewOrTheirLifeAfterWipingTheHelpersData) {
  for (const unsigned rights : {0U, unsigned{DONKY_READ}}) {
    Hijacked domain;
    const Shared shared;
    const uint64_t view = shared.With(domain.id());
    const donky_id child = Do(domain.id(), kChildCreate, 0, kChildLimit);
    const Shared other;
    other.With(domain.id());
    domain.WipeHelper();
    domain.Call(kWrite, {{view, 1}}).value();
    // The agent was waiting already, and reads its header again after this.
    Do(DONKY_HOST, kKeyAssign, other.key, domain.id(), 0);

    Do(DONKY_HOST, kKeyAssign, shared.key, domain.id(), rights);
    // Only a read-only view needs a descriptor, which the agent now loses.
    EXPECT_EQ(domain.alive(), rights == 0);
    EXPECT_EQ(As(child, kAdd).error.code,
              rights == 0 ? DONKY_OK : DONKY_DENIED);
    EXPECT_NE(domain.Call(kWrite, {{view, 2}}).error.code, DONKY_OK);
    EXPECT_EQ(shared[0], 1U);
  }
}

TEST_P(HijackedSpaces, AreEndedIfTheyBlockInterrupts) {
  Hijacked domain;
  const uint64_t mask = domain.AddressOfGlobal();
  domain.Call(kWrite, {{mask, 1 << (spaces::kInterruptSignal - 1)}}).value();
  // The call has a fourth argument: mov $8, %r10d; push %rdx; cltd; ret
  const uint64_t code = MapPages(domain.id(), kPageSize, kOpen | PROT_EXEC);
  domain.Call(kWrite, {{code, 0x9952'0000'0008'ba41}}).value();
  domain.Call(kWrite, {{code + 8, 0xc3}}).value();
  const donky_words block{
      {code, SYS_rt_sigprocmask, SIG_BLOCK, mask, domain.site()}};
  EXPECT_EQ(domain.Call(kSyscallAt, block).result(), 0);
  ExpectEnd(domain.Call(kSpin, {}, 30 * kMillisecond), DONKY_TIMEOUT,
            "did not stop");
}

}  // namespace
}  // namespace donky::test

// The two seccomp filters of the helper program.
#include <asm/prctl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#include <iterator>

#include "donky-core/backends/freestanding.h"
#include "donky-core/backends/spaces/context.h"

namespace donky::spaces {
namespace {

constexpr sock_filter Load(size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset));
}
constexpr sock_filter Return(uint32_t action) {
  return BPF_STMT(BPF_RET | BPF_K, action);
}
constexpr sock_filter SkipIf(uint32_t value, uint8_t count) {
  return BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, count, 0);
}
constexpr sock_filter SkipUnless(uint32_t value, uint8_t count) {
  return BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count);
}

constexpr sock_filter kAllow = Return(SECCOMP_RET_ALLOW);
constexpr sock_filter kDeny = Return(SECCOMP_RET_ERRNO | EPERM);
constexpr sock_filter kTrap = Return(SECCOMP_RET_TRAP);

constexpr size_t kArch = offsetof(seccomp_data, arch);
constexpr size_t kNumber = offsetof(seccomp_data, nr);
constexpr size_t kIp = offsetof(seccomp_data, instruction_pointer);
constexpr size_t Argument(size_t index) {
  return offsetof(seccomp_data, args) + index * sizeof(uint64_t);
}

// The filters compare only the upper halves of addresses.
constexpr size_t kUpper = 4;
static_assert(kHelperArea.size() == 4 * kGiB);
static_assert(kHelperArea.begin % (4 * kGiB) == 0);

constexpr uint32_t kOuterCalls[] = {
    // A context's.
    SYS_futex, SYS_rt_sigreturn, SYS_arch_prctl, SYS_rt_sigprocmask,
    SYS_sigaltstack, SYS_exit, SYS_exit_group, SYS_sched_yield, SYS_write,
    // The agent's.
    SYS_recvfrom, SYS_recvmsg, SYS_close, SYS_mmap, SYS_clone, SYS_seccomp,
    SYS_tgkill, SYS_mprotect, SYS_pkey_mprotect, SYS_madvise,
    // The template's, and those that start a space.
    SYS_fork, SYS_kill, SYS_wait4, SYS_getpid, SYS_getppid, SYS_prctl, SYS_dup2,
    SYS_setrlimit, SYS_poll, SYS_sendto};

}  // namespace

// The domain's own system calls trap, and go to the monitor. The helper's are
// the few that act on this thread alone, because a hijacked domain can make
// them too. None changes memory, which would escape the monitor's count. And a
// futex takes no timeout, with which a thread could run between the kernel's
// ticks and escape the RunawayWatch. The only write is one byte of the order
// page to a doorbell.
// clang-format off
extern "C" constexpr sock_filter donky_context_filter[] = {
    Load(kArch), SkipIf(AUDIT_ARCH_X86_64, 1), kTrap,
    Load(kIp + kUpper), SkipIf(kHelperArea.begin >> 32, 1), kTrap,
    Load(kNumber),
    SkipIf(SYS_exit, 5), SkipIf(SYS_sched_yield, 4),
    SkipIf(SYS_rt_sigreturn, 3), SkipIf(SYS_rt_sigprocmask, 2),
        SkipIf(SYS_sigaltstack, 1), SkipUnless(SYS_exit_group, 1), kAllow,
    SkipUnless(SYS_futex, 9),
        Load(Argument(3)), SkipUnless(0, 5),
        Load(Argument(3) + kUpper), SkipUnless(0, 3),
        Load(Argument(1)), SkipIf(FUTEX_WAIT, 2), SkipIf(FUTEX_WAKE, 1),
        kDeny, kAllow,
    SkipUnless(SYS_write, 13),
        Load(Argument(0)), SkipIf(kNotifyFile, 1), SkipUnless(kAttentionFile, 8),
        Load(Argument(1)), SkipUnless(kOrderPage & UINT32_MAX, 6),
        Load(Argument(1) + kUpper), SkipUnless(kOrderPage >> 32, 4),
        Load(Argument(2)), SkipUnless(1, 2),
        Load(Argument(2) + kUpper), SkipIf(0, 1),
        kDeny, kAllow,
    SkipUnless(SYS_arch_prctl, 2), Load(Argument(0)), SkipIf(ARCH_SET_FS, 1),
        kDeny, kAllow,
};
// clang-format on
static_assert(std::size(donky_context_filter) == 43, "see agent.S");

long InstallOuterFilter() {
  constexpr size_t kCount = std::size(kOuterCalls);
  sock_filter program[kCount + 6] = {Load(kArch), SkipIf(AUDIT_ARCH_X86_64, 1),
                                     kDeny, Load(kNumber)};
  sock_filter* next = &program[4];
  for (size_t i = 0; i < kCount; ++i) {
    *next++ = SkipIf(kOuterCalls[i], static_cast<uint8_t>(kCount - i));
  }
  // A context's filter traps first, because the stronger action wins.
  *next++ = kDeny;
  *next = kAllow;
  const sock_fprog filter{std::size(program), program};
  return Syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter);
}

}  // namespace donky::spaces

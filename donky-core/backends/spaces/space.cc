// Once the filter is on, this code has no more rights than the domain, which
// can overwrite its data. The kernel is the boundary.
#include "donky-core/backends/spaces/space.h"

#include <asm/prctl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <iterator>

#include "donky-core/backends/freestanding.h"

namespace donky::spaces {
namespace {

Control* control;
uintptr_t entry;
uint64_t spin_cycles;

void PassTurnToHost() {
  if (PassTurn(control, kHostsTurn)) {
    Syscall(SYS_futex, &control->turn, FUTEX_WAKE, 1);
  }
}

// The host notices that the process has gone.
long Must(long result) {
  if (result < 0) Exit(1);
  return result;
}

void AwaitTurn() {
  if (!SpinForTurn(*control, kDomainsTurn, spin_cycles)) {
    while (!IsTurn(*control, kDomainsTurn)) {
      Syscall(SYS_futex, &control->turn, FUTEX_WAIT,
              AnnounceSleep(control, kDomainsTurn), nullptr);
    }
  }
  for (uint32_t i = 0; i < control->order_count; ++i) {
    const Order& order = control->orders[i];
    Must(Syscall(order.number, order.arguments[0], order.arguments[1],
                 order.arguments[2]));
  }
}

void HandleFault(int signal, siginfo_t* info, void* context) {
  auto* frame = static_cast<ucontext_t*>(context);
  if (info->si_code <= 0) Exit(1);
  if (signal == SIGSYS) {
    RedirectSyscall(*info, entry, frame);
    return;
  }
  control->access = AccessOf(*frame);
  control->address = reinterpret_cast<uintptr_t>(info->si_addr);
  control->signal = signal;
  PassTurnToHost();
  Exit(1);
}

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

// The domain's own system calls trap, and go to the monitor. Ours are the few
// that act on this process alone, because a hijacked domain can make them too.
void InstallFilter() {
  constexpr sock_filter kAllow = Return(SECCOMP_RET_ALLOW);
  constexpr sock_filter kDeny = Return(SECCOMP_RET_ERRNO | EPERM);
  constexpr sock_filter kTrap = Return(SECCOMP_RET_TRAP);
  constexpr size_t kIp = offsetof(seccomp_data, instruction_pointer);
  const auto site = reinterpret_cast<uintptr_t>(donky_syscall_site);
  // clang-format off
  sock_filter program[] = {
      Load(offsetof(seccomp_data, arch)), SkipIf(AUDIT_ARCH_X86_64, 1), kTrap,
      Load(kIp), SkipIf(static_cast<uint32_t>(site), 1), kTrap,
      Load(kIp + 4), SkipIf(static_cast<uint32_t>(site >> 32), 1), kTrap,
      Load(offsetof(seccomp_data, nr)),
      SkipUnless(SYS_mprotect, 1), kAllow,
      SkipUnless(SYS_rt_sigreturn, 1), kAllow,
      SkipUnless(SYS_exit_group, 1), kAllow,
      SkipUnless(SYS_futex, 5), Load(offsetof(seccomp_data, args[1])),
          SkipIf(FUTEX_WAIT, 2), SkipIf(FUTEX_WAKE, 1), kDeny, kAllow,
      SkipUnless(SYS_madvise, 4), Load(offsetof(seccomp_data, args[2])),
          SkipIf(MADV_DONTNEED, 1), kDeny, kAllow,
      SkipUnless(SYS_arch_prctl, 4), Load(offsetof(seccomp_data, args[0])),
          SkipIf(ARCH_SET_FS, 1), kDeny, kAllow,
      kDeny,
  };
  // clang-format on
  const sock_fprog filter{std::size(program), program};
  Must(Syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
}

long Map(Range range, int prot, int flags, int fd, uint64_t offset) {
  return Must(Syscall(SYS_mmap, range.begin, range.size(), prot,
                      flags | MAP_FIXED | MAP_NORESERVE, fd, offset));
}

}  // namespace

void Gate() {
  PassTurnToHost();
  AwaitTurn();
}

void BecomeSpace(const Request& request, long template_pid, int image_fd,
                 int bridge_fd) {
  Must(Syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL));
  if (Syscall(SYS_getppid) != template_pid) Exit(1);

  Map(request.arena, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t i = 0; i < request.image_count; ++i) {
    const auto& [range, offset] = request.image[i];
    Map(range, PROT_NONE, MAP_PRIVATE, image_fd, offset);
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): mmap's result.
  auto* bridge = reinterpret_cast<donky_bridge*>(
      Map(request.bridge, PROT_READ | PROT_WRITE, MAP_SHARED, bridge_fd, 0));
  for (const int fd : {kHostSocket, image_fd, bridge_fd}) {
    Must(Syscall(SYS_close, fd));
  }
  control = reinterpret_cast<Control*>(bridge->backend);
  entry = request.entry;
  spin_cycles = request.spin_cycles;

  // A second line behind the monitor's count, for a domain that skips it. The
  // margin is for this program's own data. A lower inherited limit stays.
  SetLimit(RLIMIT_DATA, request.memory_limit + kMiB);
  Must(CatchFaults(HandleFault));
  InstallFilter();
  AwaitTurn();
  asm volatile("mov %0, %%rsp; jmp *%1"
               :
               : "r"(request.stack_top), "r"(request.entry), "S"(bridge)
               : "memory");
  __builtin_unreachable();
}

}  // namespace donky::spaces

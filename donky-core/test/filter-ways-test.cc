// The known ways round protection keys through the kernel are closed, even by a
// filter that allows everything. Each is aimed at this process. Its control is
// the same call, made with no monitor by a fork of this process at itself.
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "donky-core/test/filter-domain.h"

namespace donky::test {
namespace {

BACKEND_SUITE(WaysRound);

constexpr long kSecret = 0x5ec2e7;
constexpr long kPage = kPageSize;

// A page of the host's, and a domain that is allowed everything.
class Target : Immovable {
 public:
  explicit Target(const std::string& isolation)
      : domain(isolation, policy_.get()) {
    *page_ = kSecret;
  }
  ~Target() {
    EXPECT_EQ(*page_, kSecret);
    munmap(page_, kPageSize);
  }

  long address() const { return reinterpret_cast<long>(page_); }

 private:
  long* page_ =
      static_cast<long*>(mmap(nullptr, kPageSize, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  Policy policy_{AllowAll};

 public:
  FilteredDomain domain;
};

// Returns the exit status of a fork that runs `act`, or minus its signal.
template <typename Act>
int InFork(Act act) {
  const pid_t child = fork();
  if (child == 0) _exit(act());
  int status = 0;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

// The monitor's count shows that the refusal was not the kernel's.
template <typename... Arguments>
void ExpectDenied(FilteredDomain& domain, long number,
                  const Arguments&... arguments) {
  const uint64_t before = domain.stats().denied_syscalls;
  EXPECT_EQ(domain.Syscall(number, arguments...), -EPERM) << number;
  EXPECT_EQ(domain.stats().denied_syscalls, before + 1) << number;
}

// 0, or the errno with which the kernel refused.
int Control(long number, long a = 0, long b = 0, long c = 0, long d = 0) {
  return InFork(
      [=] { return syscall(number, a, b, c, d, 0L, 0L) == -1 ? errno : 0; });
}

// For what a processor may lack, or an administrator may have turned off.
void ReportControl(const char* name, int number) {
  if (number == 0) return;
  printf("No control for %s, which fails here anyway: %s.\n", name,
         strerror(number));
}

TEST_P(WaysRound, ProcMem) {
  const Scratch scratch;
  Target target(GetParam());
  const std::string own = "/proc/" + std::to_string(getpid());
  scratch.Link("mem", own + "/mem");
  scratch.Link("proc", "/proc");
  for (const std::string& path :
       {std::string("/proc/self/mem"), std::string("/proc/thread-self/mem"),
        own + "/mem", own + "/task/" + std::to_string(getpid()) + "/mem",
        own + "/root" + own + "/mem", "/dev/.." + own + "/./mem",
        scratch / "mem", scratch / "proc/self/mem"}) {
    SCOPED_TRACE(path);
    ExpectDenied(target.domain, SYS_openat, AT_FDCWD, path, O_RDWR);
    const UniqueFd control(open(path.c_str(), O_RDWR));
    long found = 0;
    EXPECT_EQ(pread(control.get(), &found, sizeof found, target.address()), 8);
    EXPECT_EQ(found, kSecret);
  }
  ASSERT_EQ(target.domain.Syscall(SYS_openat, AT_FDCWD, "/", O_DIRECTORY), 3);
  ExpectDenied(target.domain, SYS_openat, 3, "proc/self/mem", O_RDWR);
}

TEST_P(WaysRound, TheHostsDescriptorsInProc) {
  Target target(GetParam());
  const UniqueFd memory(memfd_create("secret", MFD_CLOEXEC));
  const std::string path = "/proc/self/fd/" + std::to_string(memory.get());
  ExpectDenied(target.domain, SYS_openat, AT_FDCWD, path, O_RDWR);
  ExpectDenied(target.domain, SYS_readlinkat, AT_FDCWD, path, "", 100);
  EXPECT_TRUE(UniqueFd(open(path.c_str(), O_RDWR)));
}

TEST_P(WaysRound, ProcessVm) {
  Target target(GetParam());
  const long remote[] = {target.address(), 8};
  for (const long number : {SYS_process_vm_readv, SYS_process_vm_writev}) {
    const long local[] = {target.domain.Slot(0), 8};
    ExpectDenied(target.domain, number, getpid(), BytesOf(local), 1,
                 BytesOf(remote), 1, 0);
    EXPECT_EQ(target.domain.Result(0, 8), BytesOf(0L));
    ReportControl("process_vm", InFork([&] {
                    long value = 0;
                    const long own[] = {reinterpret_cast<long>(&value), 8};
                    return syscall(number, getpid(), own, 1L, remote, 1L, 0L) ==
                                   8
                               ? 0
                               : errno;
                  }));
  }
}

TEST_P(WaysRound, Ptrace) {
  Target target(GetParam());
  ExpectDenied(target.domain, SYS_ptrace, PTRACE_SEIZE, getpid());
  ExpectDenied(target.domain, SYS_ptrace, PTRACE_PEEKDATA, getpid(),
               target.address(), "");
  // A process cannot trace itself, so an attacker would fork first.
#ifdef __x86_64__
  ExpectDenied(target.domain, SYS_fork);
#endif
  ExpectDenied(target.domain, SYS_clone, SIGCHLD);
  ReportControl("ptrace", InFork([&] {
                  const pid_t child = fork();
                  if (child == 0) {
                    if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0) raise(SIGSTOP);
                    _exit(0);
                  }
                  int status = 0;
                  waitpid(child, &status, 0);
                  if (!WIFSTOPPED(status)) return EPERM;
                  const long found =
                      ptrace(PTRACE_PEEKDATA, child, target.address(), 0);
                  kill(child, SIGKILL);
                  waitpid(child, &status, 0);
                  return found == kSecret ? 0 : EIO;
                }));
}

TEST_P(WaysRound, Pkeys) {
  Target target(GetParam());
  ExpectDenied(target.domain, SYS_pkey_alloc, 0, 0);
  for (long key = 0; key < 16; ++key) {
    ExpectDenied(target.domain, SYS_pkey_free, key);
    ExpectDenied(target.domain, SYS_pkey_mprotect, target.address(), kPage,
                 PROT_READ | PROT_WRITE, key);
  }
  EXPECT_EQ(Control(SYS_pkey_mprotect, target.address(), kPage, PROT_NONE, -1),
            0);
}

TEST_P(WaysRound, MremapAndMadvise) {
  Target target(GetParam());
  const long page = target.address();
  const std::vector<std::array<long, 5>> calls = {
      {SYS_mremap, page, kPage, 2 * kPage, MREMAP_MAYMOVE},
      {SYS_madvise, page, kPage, MADV_DONTNEED},
      {SYS_madvise, page, kPage, MADV_FREE},
      {SYS_madvise, page, kPage, MADV_WIPEONFORK},
      {SYS_mprotect, page, kPage, PROT_NONE},
      {SYS_munmap, page, kPage},
      {SYS_mmap, page, kPage, PROT_READ,
       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED},
  };
  for (const auto& [number, a, b, c, d] : calls) {
    ExpectDenied(target.domain, number, a, b, c, d);
    EXPECT_EQ(Control(number, a, b, c, d), 0) << number;
  }
}

TEST_P(WaysRound, UserfaultfdAndIoUring) {
  Target target(GetParam());
  ExpectDenied(target.domain, SYS_userfaultfd, UFFD_USER_MODE_ONLY);
  ReportControl("userfaultfd", Control(SYS_userfaultfd, UFFD_USER_MODE_ONLY));
  if (access("/dev/userfaultfd", F_OK) == 0) {
    ExpectDenied(target.domain, SYS_openat, AT_FDCWD, "/dev/userfaultfd",
                 O_RDWR);
  }
  io_uring_params parameters{};
  ExpectDenied(target.domain, SYS_io_uring_setup, 1, BytesOf(parameters));
  ExpectDenied(target.domain, SYS_io_uring_register, 0);
  ExpectDenied(target.domain, SYS_io_uring_enter, 0);
  ReportControl("io_uring", Control(SYS_io_uring_setup, 1,
                                    reinterpret_cast<long>(&parameters)));
}

TEST_P(WaysRound, AForgedSignalReturn) {
  Target target(GetParam());
  EXPECT_EQ(target.domain.Call(filtered::kSignalReturn).result(), -EPERM);
  EXPECT_EQ(
      InFork([] {
        return static_cast<int>(filtered::ForgeSignalReturn([] { _exit(42); }));
      }),
      42);
}

#ifdef __x86_64__
TEST_P(WaysRound, The32BitEntries) {
  Target target(GetParam());
  constexpr long kGetpid32 = 20;
  constexpr long kX32 = 0x40000000;
  // The second would be allowed, if it were taken for a 64-bit number.
  for (const uint64_t number : {uint64_t{kGetpid32}, uint64_t{SYS_getuid}}) {
    EXPECT_EQ(target.domain.Call(filtered::kSyscall32, {{number}}).result(),
              -EPERM);
  }
  EXPECT_EQ(target.domain.Syscall(SYS_getuid), getuid());
  ExpectDenied(target.domain, kX32 | SYS_getuid);
  EXPECT_EQ(
      InFork([] { return filtered::Syscall32(kGetpid32) == getpid() ? 0 : 1; }),
      0);
  ExpectDenied(target.domain, SYS_modify_ldt, -1, -1, -1);
}
#endif

TEST_P(WaysRound, AnythingElseThatIsNotListed) {
  const Scratch scratch;
  Target target(GetParam());
  FilteredDomain& domain = target.domain;
  ASSERT_EQ(domain.Syscall(SYS_openat, AT_FDCWD, scratch / "in/file", O_RDWR),
            3);
  ExpectDenied(domain, SYS_mmap, 0, kPage, PROT_READ, MAP_SHARED, 3);
  ExpectDenied(domain, SYS_mmap, 0, kPage, PROT_READ, MAP_PRIVATE, 3);
  ExpectDenied(domain, SYS_fcntl, 3, F_SETOWN, getpid());
  ExpectDenied(domain, SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH,
               PR_SYS_DISPATCH_OFF);
  ExpectDenied(domain, SYS_socket, AF_UNIX, SOCK_STREAM);
  // With arguments that the kernel would reject.
  for (const long number :
       {SYS_execve, SYS_seccomp, SYS_shmat, SYS_vmsplice, SYS_remap_file_pages,
        SYS_process_madvise, SYS_pidfd_getfd, SYS_ioctl, SYS_perf_event_open,
        SYS_bpf, SYS_openat2, SYS_open_by_handle_at, SYS_symlinkat, SYS_linkat,
        SYS_mknodat, SYS_memfd_create}) {
    ExpectDenied(domain, number, -1, -1, -1, -1, -1);
  }
}

}  // namespace
}  // namespace donky::test

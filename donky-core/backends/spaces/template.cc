// donky-space: the template from which every space is forked. It keeps nothing
// of the host's, gives up its privileges, and serves commands until the host's
// end of its socket closes. When it exits, the kernel kills every space.
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <span>

#include "donky-core/backends/freestanding.h"
#include "donky-core/backends/spaces/context.h"

// From the linker, which puts this program below every arena.
extern "C" char etext[];
extern "C" char end[];
extern "C" [[noreturn]] void donky_agent(uintptr_t order_page, msghdr* header,
                                         size_t control_size);

namespace donky {
namespace {

using spaces::TemplateCommand;

// One SCM_RIGHTS message: a cmsghdr and its data.
struct Rights {
  size_t size;
  int level;
  int type;
  int files[4];
};

long Must(long result) {
  if (result >= 0) return result;
  TellHost(result);
  Exit(1);
}

void DropPrivileges() {
  constexpr int kNobody = 65534;
  // These fail for a user who has no privileges to begin with, and in a user
  // namespace that has no such ID. Either way the capabilities go below.
  Syscall(SYS_setgroups, 0, nullptr);
  Syscall(SYS_setresgid, kNobody, kNobody, kNobody);
  Syscall(SYS_setresuid, kNobody, kNobody, kNobody);
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
  Must(Syscall(SYS_capset, &header, none));
  Must(Syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
}

// If memory runs out, the kernel should kill a space before it kills the host.
void VolunteerForOomKiller() {
  const long fd = Syscall(SYS_open, "/proc/self/oom_score_adj", O_WRONLY);
  if (fd < 0) return;
  Syscall(SYS_write, fd, "1000", 4);
  Syscall(SYS_close, fd);
}

void Prepare() {
  // The first stack, with the arguments and the auxiliary vector, and the vDSO.
  constexpr uintptr_t kUserTop = 0x7fff'ffff'f000;
  const uintptr_t above = PageUp(reinterpret_cast<uintptr_t>(end));
  Must(Syscall(SYS_munmap, above, kUserTop - above));
  Must(Syscall(SYS_chdir, "/"));
  Must(SetLimit(RLIMIT_CORE, 0));
  VolunteerForOomKiller();
  DropPrivileges();
  Must(spaces::PrepareSignals());
  Must(spaces::InstallOuterFilter());
}

// Turns a fresh child of the template into the agent of a space.
[[noreturn]] void BecomeSpace(const TemplateCommand& command, long template_pid,
                              std::span<const int> files) {
  // A second line behind the monitor's count. The margin is for this program's
  // own data. A lower inherited limit stays.
  SetLimit(RLIMIT_DATA, command.memory_limit + kMiB);
  // The host notices that the process has gone.
  if (Syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL) < 0 ||
      Syscall(SYS_getppid) != template_pid ||
      Syscall(SYS_mmap, spaces::kOrderPage, spaces::kOrdersSize, PROT_READ,
              MAP_SHARED | MAP_FIXED, files[1], 0) < 0 ||
      Syscall(SYS_dup2, files[0], kHostSocket) < 0 ||
      (files.size() > 2 &&
       (Syscall(SYS_dup2, files[2], spaces::kNotifyFile) < 0 ||
        Syscall(SYS_dup2, files[3], spaces::kAttentionFile) < 0))) {
    Exit(1);
  }
  for (const int fd : files) Syscall(SYS_close, fd);
  spaces::ConfigureContexts(command);
  struct {
    msghdr header;
    Rights rights;
  } batch{};
  static_assert(sizeof batch.header == 56, "see agent.S");
  donky_agent(spaces::kOrderPage, &batch.header, sizeof batch.rights);
}

// The spaces that have been killed and not yet reaped. Freeing a space's memory
// takes about as long as starting one, so nothing waits for that.
class Dying {
 public:
  bool empty() const { return count_ == 0; }

  void Kill(long pid) {
    Syscall(SYS_kill, pid, SIGKILL);
    if (count_ == std::size(pids_)) Reap(0);
    pids_[count_++] = pid;
  }

  void Reap(int flags) {
    for (size_t i = count_; i-- > 0;) {
      if (Syscall(SYS_wait4, pids_[i], nullptr, flags, nullptr) != 0) {
        pids_[i] = pids_[--count_];
      }
    }
  }

 private:
  size_t count_ = 0;
  long pids_[16] = {};
};

void ServeOne(Dying* dying) {
  for (pollfd host{kHostSocket, POLLIN};
       !dying->empty() && Syscall(SYS_poll, &host, 1, 2) == 0;) {
    dying->Reap(WNOHANG);
  }
  TemplateCommand command{};
  Rights rights{};
  iovec data{&command, sizeof command};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = &rights,
                 .msg_controllen = sizeof rights};
  if (Syscall(SYS_recvmsg, kHostSocket, &message, 0) != sizeof command) Exit(0);
  if (command.kind == TemplateCommand::kDestroy) {
    dying->Reap(WNOHANG);
    dying->Kill(command.pid);
    return;
  }
  if (command.kind == TemplateCommand::kReap) {
    dying->Reap(0);
    TellHost(0);
    return;
  }
  if (rights.size == 0) return;
  const std::span<const int> files(rights.files,
                                   (rights.size - CMSG_LEN(0)) / sizeof(int));
  const long self = Syscall(SYS_getpid);
  long pid = files.size() == command.file_count ? Syscall(SYS_fork) : -EMFILE;
  if (pid == -EAGAIN || pid == -ENOMEM) {
    dying->Reap(0);
    pid = Syscall(SYS_fork);
  }
  if (pid == 0) BecomeSpace(command, self, files);
  // If the host has stopped waiting, it will never ask for this one's end.
  if (Syscall(SYS_sendto, files[0], &pid, sizeof pid, MSG_NOSIGNAL) < 0 &&
      pid > 0) {
    dying->Kill(pid);
  }
  for (const int fd : files) Syscall(SYS_close, fd);
}

}  // namespace

void donky_helper_main() {
  const uintptr_t code_gate = spaces::PrepareCodeKey();
  Prepare();
  TellHost(reinterpret_cast<int64_t>(spaces::donky_gate));
  TellHost(reinterpret_cast<int64_t>(spaces::Notify));
  TellHost(reinterpret_cast<int64_t>(spaces::Futex));
  TellHost(static_cast<int64_t>(code_gate));
  for (const char* edge : {etext, end}) {
    TellHost(static_cast<int64_t>(PageUp(reinterpret_cast<uintptr_t>(edge))));
  }
  for (Dying dying;;) ServeOne(&dying);
}

}  // namespace donky

#include "donky-core/backends/helper.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <string>

namespace donky {

bool CreateSockets(UniqueFd* ours, UniqueFd* theirs, donky_error* error) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    return FailErrno(error, errno, "create a socket");
  }
  *ours = UniqueFd(ends[0]);
  *theirs = UniqueFd(ends[1]);
  return true;
}

bool SendMessage(int socket, const void* bytes, size_t size,
                 std::span<const int> files) {
  iovec data{const_cast<void*>(bytes), size};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  alignas(cmsghdr) char rights[CMSG_SPACE(4 * sizeof(int))] = {};
  if (!files.empty()) {
    message.msg_control = rights;
    message.msg_controllen = CMSG_SPACE(files.size_bytes());
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(files.size_bytes());
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), files.data(), files.size_bytes());
  }
  return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

int AwaitSocket(int socket, short events, Nanos deadline) {
  pollfd wanted{.fd = socket, .events = events};
  const auto left = [deadline] {
    return static_cast<int>(std::max<Nanos>(deadline - Now(), 0) /
                            kMillisecond);
  };
  TEMP_FAILURE_RETRY(poll(&wanted, 1, left()));
  return wanted.revents;
}

bool StaysStopped(pid_t pid, int* times_seen) {
  std::ifstream stat("/proc/" + std::to_string(pid) + "/stat");
  std::string id;
  std::string name;
  char state = 0;
  stat >> id >> name >> state;
  // A host that was stopped along with it may be continued a little sooner.
  constexpr int kTimes = 4;
  *times_seen = state == 'T' ? *times_seen + 1 : 0;
  return *times_seen >= kTimes;
}

// It adds up its naps, so that a stall of the whole machine counts as one.
bool AwaitAnswer(int socket, pid_t pid) {
  int stopped = 0;
  for (Nanos waited = 0; waited < 10 * kSecond; waited += kLivenessInterval) {
    if (AwaitSocket(socket, POLLIN, Now() + kLivenessInterval) != 0)
      return true;
    if (StaysStopped(pid, &stopped)) {
      errno = ECANCELED;
      return false;
    }
  }
  errno = ETIMEDOUT;
  return false;
}

bool Helper::Start(const char* directory, const char* name,
                   donky_error* error) {
  UniqueFd theirs;
  if (!CreateSockets(&socket_, &theirs, error)) return false;

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, theirs.get(), STDIN_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDIN_FILENO + 1);
  sigset_t all;
  sigset_t none;
  sigfillset(&all);
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID |
                                            POSIX_SPAWN_SETSIGDEF |
                                            POSIX_SPAWN_SETSIGMASK);

  const std::string path = std::string(directory) + "/" + name;
  char* const arguments[] = {const_cast<char*>(name), nullptr};
  char* const environment[] = {nullptr};
  const int failure = posix_spawn(&pid_, path.c_str(), &files, &attributes,
                                  arguments, environment);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (failure == 0) return true;
  pid_ = 0;
  return FailErrno(error, failure, ("run " + path).c_str());
}

bool Helper::Receive(int64_t* message) const {
  if (!AwaitAnswer(socket(), pid_)) return false;
  const ssize_t length = recv(socket(), message, sizeof *message, MSG_DONTWAIT);
  errno = EPIPE;
  return length == sizeof *message;
}

Helper::~Helper() {
  if (pid_ == 0) return;
  // shutdown() cannot end a helper that is stopped, and kill() needs the
  // permission that a host may have given up since it started the helper.
  const bool exited = HasHungUp(socket());
  shutdown(socket(), SHUT_RDWR);
  const bool doomed = exited || kill(pid_, SIGKILL) == 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, doomed ? 0 : WUNTRACED));
}

}  // namespace donky

#include "donky-core/backends/helper.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <string>

namespace donky {

bool Helper::Start(const char* directory, const char* name,
                   donky_error* error) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    return FailErrno(error, errno, "create a socket");
  }
  socket_ = UniqueFd(ends[0]);
  const UniqueFd theirs(ends[1]);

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
  return TEMP_FAILURE_RETRY(recv(socket(), message, sizeof *message, 0)) ==
         sizeof *message;
}

Helper::~Helper() {
  if (pid_ == 0) return;
  shutdown(socket(), SHUT_RDWR);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

}  // namespace donky

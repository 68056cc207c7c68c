#include "donky-core/backends/spaces/template-link.h"

#include <sys/socket.h>

#include <cerrno>

namespace donky::spaces {

namespace {

constinit Mutex mutex;
// Never destroyed, because other threads may be using it at exit.
[[clang::no_destroy]] constinit std::shared_ptr<TemplateLink> current;

}  // namespace

std::shared_ptr<TemplateLink> TemplateLink::Current() {
  const Lock lock(mutex);
  return current;
}

std::shared_ptr<TemplateLink> TemplateLink::Get(const char* helper_directory,
                                                donky_error* error) {
  const Lock lock(mutex);
  if (current == nullptr || current->given_up_ ||
      HasHungUp(current->helper_.socket())) {
    current = std::make_shared<TemplateLink>();
    if (!current->Start(helper_directory, error)) current = nullptr;
  }
  return current;
}

bool TemplateLink::Start(const char* helper_directory, donky_error* error) {
  if (!helper_.Start(helper_directory, "donky-space", error)) return false;
  for (uintptr_t* address :
       {&gate, &notify_gate, &futex_gate, &code_gate, &data.begin, &data.end}) {
    int64_t greeting = 0;
    if (!helper_.Receive(&greeting)) greeting = -errno;
    if (greeting < 0) {
      return FailErrno(error, static_cast<int>(-greeting),
                       "start a process without privileges and under seccomp");
    }
    *address = static_cast<uintptr_t>(greeting);
  }
  return true;
}

int64_t TemplateLink::Create(const TemplateCommand& command,
                             std::span<const int> files) {
  return SendMessage(helper_.socket(), &command, sizeof command, files)
             ? 0
             : -errno;
}

int64_t TemplateLink::Await(int socket) {
  int64_t pid = 0;
  if (!given_up_ && AwaitAnswer(socket, helper_.pid()) &&
      recv(socket, &pid, sizeof pid, MSG_DONTWAIT) == sizeof pid) {
    unread_ = 0;
    return pid;
  }
  given_up_ = true;
  return -EPIPE;
}

void TemplateLink::Destroy(pid_t pid) {
  const TemplateCommand command{.kind = TemplateCommand::kDestroy, .pid = pid};
  SendMessage(helper_.socket(), &command, sizeof command, {});
  // Far fewer than would fill the socket.
  if (++unread_ >= 32) Reap();
}

bool TemplateLink::Reap() {
  const TemplateCommand command{.kind = TemplateCommand::kReap};
  int64_t answer = 0;
  const Lock lock(mutex_);
  unread_ = 0;
  if (!given_up_ &&
      SendMessage(helper_.socket(), &command, sizeof command, {}) &&
      helper_.Receive(&answer)) {
    return true;
  }
  given_up_ = true;
  return false;
}

}  // namespace donky::spaces

#include "donky-core/backends/spaces/template-link.h"

#include <sys/socket.h>

#include <cerrno>

namespace donky::spaces {

std::shared_ptr<TemplateLink> TemplateLink::Get(const char* helper_directory,
                                                donky_error* error) {
  static constinit Mutex mutex;
  // Never destroyed, because other threads may be using it at exit.
  static auto& current = *new std::shared_ptr<TemplateLink>;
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
  for (uintptr_t* address : {&gate, &notify_gate, &code_gate}) {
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

int64_t TemplateLink::Ask(const TemplateCommand& command,
                          std::span<const int> files) {
  const Lock lock(mutex_);
  int64_t answer = 0;
  // An answer that nobody reads would hold the template up in the end.
  // NOLINTBEGIN(*BlockInCriticalSection): it does not wait.
  while (given_up_ &&
         recv(helper_.socket(), &answer, sizeof answer, MSG_DONTWAIT) > 0) {
  }
  // NOLINTEND(*BlockInCriticalSection)
  if (!SendMessage(helper_.socket(), &command, sizeof command, files)) {
    return -errno;
  }
  if (!given_up_ && helper_.Receive(&answer)) return answer;
  given_up_ = true;
  return -EPIPE;
}

}  // namespace donky::spaces

#include "donky-core/backends/spaces/template-link.h"

#include <cerrno>

namespace donky::spaces {

std::shared_ptr<TemplateLink> TemplateLink::Get(const char* helper_directory,
                                                donky_error* error) {
  static constinit std::mutex mutex;
  // Never destroyed, because other threads may be using it at exit.
  static auto& current = *new std::shared_ptr<TemplateLink>;
  const std::scoped_lock lock(mutex);
  if (current == nullptr || HasHungUp(current->helper_.socket())) {
    current = std::make_shared<TemplateLink>();
    if (!current->Start(helper_directory, error)) current = nullptr;
  }
  return current;
}

bool TemplateLink::Start(const char* helper_directory, donky_error* error) {
  if (!helper_.Start(helper_directory, "donky-space", error)) return false;
  int64_t greeting = -EPIPE;
  if (!helper_.Receive(&greeting) || greeting < 0) {
    return FailErrno(error, static_cast<int>(-greeting),
                     "start a process without privileges and under seccomp");
  }
  gate_ = static_cast<uintptr_t>(greeting);
  return true;
}

int64_t TemplateLink::Ask(const Request& request, std::span<const int> files) {
  const std::scoped_lock lock(mutex_);
  if (!SendMessage(helper_.socket(), &request, sizeof request, files)) {
    return -errno;
  }
  int64_t answer = 0;
  return helper_.Receive(&answer) ? answer : -EPIPE;
}

}  // namespace donky::spaces

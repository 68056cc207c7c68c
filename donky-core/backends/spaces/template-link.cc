#include "donky-core/backends/spaces/template-link.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace donky::spaces {

std::shared_ptr<TemplateLink> TemplateLink::Get(const char* helper_directory,
                                                donky_error* error) {
  static constinit std::mutex mutex;
  // Never destroyed, because other threads may be using it at exit.
  static auto& current = *new std::shared_ptr<TemplateLink>;
  const std::scoped_lock lock(mutex);
  if (current == nullptr || current->HasDied()) {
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

bool TemplateLink::HasDied() const {
  pollfd hangup{.fd = helper_.socket()};
  return poll(&hangup, 1, 0) == 1;
}

int64_t TemplateLink::Ask(const Request& request, std::span<const int> files) {
  iovec data{const_cast<Request*>(&request), sizeof request};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  alignas(cmsghdr) char rights[CMSG_SPACE(2 * sizeof(int))] = {};
  if (!files.empty()) {
    message.msg_control = rights;
    message.msg_controllen = sizeof rights;
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(files.size_bytes());
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), files.data(), files.size_bytes());
  }
  const std::scoped_lock lock(mutex_);
  if (TEMP_FAILURE_RETRY(sendmsg(helper_.socket(), &message, MSG_NOSIGNAL)) <
      0) {
    return -errno;
  }
  int64_t answer = 0;
  return helper_.Receive(&answer) ? answer : -EPIPE;
}

}  // namespace donky::spaces

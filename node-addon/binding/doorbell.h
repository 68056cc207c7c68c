// A pipe that wakes a thread. Domains write to it directly, so one thread can
// wait for any number of them.
#ifndef DONKY_NODE_ADDON_BINDING_DOORBELL_H_
#define DONKY_NODE_ADDON_BINDING_DOORBELL_H_

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <chrono>

namespace donky {

class Doorbell {
 public:
  Doorbell() = default;
  Doorbell(const Doorbell&) = delete;
  Doorbell& operator=(const Doorbell&) = delete;
  ~Doorbell() {
    for (const int end : ends_) close(end);
  }

  // Returns false if there is no descriptor to be had.
  bool Open() {
    return ends_[0] >= 0 || pipe2(ends_, O_NONBLOCK | O_CLOEXEC) == 0;
  }

  int reader() const { return ends_[0]; }
  int writer() const { return ends_[1]; }

  // A full pipe has been rung enough.
  void Ring() const { std::ignore = write(writer(), "", 1); }

  // Returns whether it has been rung, and forgets that.
  bool Wait(std::chrono::nanoseconds timeout) const {
    const int64_t left = std::max<int64_t>(timeout.count(), 0);
    const timespec time{left / 1'000'000'000, left % 1'000'000'000};
    pollfd wanted{reader(), POLLIN};
    char rings[4096];
    return ppoll(&wanted, 1, &time, nullptr) > 0 &&
           read(reader(), rings, sizeof rings) > 0;
  }

 private:
  int ends_[2] = {-1, -1};
};

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_DOORBELL_H_

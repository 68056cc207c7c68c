// Starting a backend's helper program, and talking to it.
#ifndef DONKY_BACKENDS_HELPER_H_
#define DONKY_BACKENDS_HELPER_H_

#include <sys/types.h>

#include <span>

#include "donky-core/monitor/base.h"

namespace donky {

// A pair of connected sockets that keep messages apart.
bool CreateSockets(UniqueFd* ours, UniqueFd* theirs, donky_error* error);

// With at most two files. It never waits. Sets errno on failure.
bool SendMessage(int socket, const void* bytes, size_t size,
                 std::span<const int> files);

// Returns which of `events` came before the deadline, or POLLHUP.
int AwaitSocket(int socket, short events, Nanos deadline);
inline bool HasHungUp(int socket) { return AwaitSocket(socket, 0, 0) != 0; }

// A child with no environment and default signal handling. It has a session of
// its own, so the terminal's signals reach the host alone. Its standard input
// is the other end of `socket()`, and it must exit when that closes.
class Helper : Immovable {
 public:
  static constexpr Nanos kStartingTime = 10 * kSecond;

  Helper() = default;
  ~Helper();

  bool Start(const char* directory, const char* name, donky_error* error);
  int socket() const { return socket_.get(); }

  // Waits for the helper's next message. If none comes, errno is ETIMEDOUT, or
  // EPIPE if the helper has gone.
  bool Receive(int64_t* message, Nanos patience) const;

 private:
  UniqueFd socket_;
  pid_t pid_ = 0;
};

}  // namespace donky

#endif  // DONKY_BACKENDS_HELPER_H_

// Starting a backend's helper program, and talking to it.
#ifndef DONKY_BACKENDS_HELPER_H_
#define DONKY_BACKENDS_HELPER_H_

#include <sys/types.h>

#include <span>

#include "donky-core/monitor/base.h"

namespace donky {

// A pair of connected sockets that keep messages apart.
bool CreateSockets(UniqueFd* ours, UniqueFd* theirs, donky_error* error);

// With at most four files. It never waits. Sets errno on failure.
bool SendMessage(int socket, const void* bytes, size_t size,
                 std::span<const int> files);

// Returns which of `events` came before the deadline, or POLLHUP.
int AwaitSocket(int socket, short events, Nanos deadline);
inline bool HasHungUp(int socket) { return AwaitSocket(socket, 0, 0) != 0; }

// How often a host that waits for another process looks whether it has been
// killed or stopped.
constexpr Nanos kLivenessInterval = 50 * kMillisecond;

// To be called at each kLivenessInterval. Returns true once a signal has kept
// the process stopped for several of them.
bool StaysStopped(pid_t pid, int* times_seen);

// Waits until `pid` has written to `socket`, or closed it. If it gives up,
// errno is ECANCELED for a process that stays stopped, or ETIMEDOUT after 10
// seconds.
bool AwaitAnswer(int socket, pid_t pid);

// A child with no environment and default signal handling. It has a session of
// its own, so the terminal's signals reach the host alone. Its standard input
// is the other end of `socket()`, and it must exit when that closes.
class Helper : Immovable {
 public:
  Helper() = default;
  ~Helper();

  bool Start(const char* directory, const char* name, donky_error* error);
  int socket() const { return socket_.get(); }
  pid_t pid() const { return pid_; }

  // Waits for the helper's next message. If none comes, errno is EPIPE for a
  // helper that has gone, and otherwise as AwaitAnswer() sets it.
  bool Receive(int64_t* message) const;

 private:
  UniqueFd socket_;
  pid_t pid_ = 0;
};

}  // namespace donky

#endif  // DONKY_BACKENDS_HELPER_H_

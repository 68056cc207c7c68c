// The host's connection to the template process.
#ifndef DONKY_BACKENDS_SPACES_TEMPLATE_LINK_H_
#define DONKY_BACKENDS_SPACES_TEMPLATE_LINK_H_

#include <atomic>
#include <memory>
#include <span>

#include "donky-core/backends/helper.h"
#include "donky-core/backends/spaces/protocol.h"
#include "donky-core/monitor/mutex.h"

namespace donky::spaces {

class TemplateLink {
 public:
  // The process's one template. A new one is started if the last has died or
  // has been given up.
  static std::shared_ptr<TemplateLink> Get(const char* helper_directory,
                                           donky_error* error);

  // Null if there is none.
  static std::shared_ptr<TemplateLink> Current();

  // Asks for a space, whose ID Await() then reads from the host's end of the
  // socket that is first in `files`. Both return -errno on failure: -EPIPE if
  // the template has died, is stopped or does not answer. It is then given up.
  // Its spaces live on, and commands still go to it, but nothing waits for its
  // answers again.
  int64_t Create(const TemplateCommand& command, std::span<const int> files);
  int64_t Await(int socket);

  // Has the space killed, and soon reaped.
  void Destroy(pid_t pid);
  // Waits until those have all gone. Returns false if it has been given up.
  bool Reap();

  // Get() has set these. `code_gate` is 0 if the CPU has no protection keys.
  uintptr_t gate = 0;
  uintptr_t notify_gate = 0;
  uintptr_t futex_gate = 0;
  uintptr_t code_gate = 0;
  // The helper program's writable pages.
  Range data;

 private:
  bool Start(const char* helper_directory, donky_error* error);

  Helper helper_;
  // How many commands may be waiting for the template to read them.
  std::atomic<int> unread_ = 0;
  // Held from kReap to its answer.
  Mutex mutex_;
  std::atomic<bool> given_up_ = false;
};

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_TEMPLATE_LINK_H_

// The host's connection to the template process.
#ifndef DONKY_BACKENDS_SPACES_TEMPLATE_LINK_H_
#define DONKY_BACKENDS_SPACES_TEMPLATE_LINK_H_

#include <memory>
#include <mutex>
#include <span>

#include "donky-core/backends/helper.h"
#include "donky-core/backends/spaces/protocol.h"

namespace donky::spaces {

class TemplateLink {
 public:
  // The process's one template. A new one is started if the last has died.
  static std::shared_ptr<TemplateLink> Get(const char* helper_directory,
                                           donky_error* error);

  // Returns the template's answer, or -EPIPE if it has died.
  int64_t Ask(const Request& request, std::span<const int> files = {});

  uintptr_t gate() const { return gate_; }

 private:
  bool Start(const char* helper_directory, donky_error* error);

  Helper helper_;
  std::mutex mutex_;
  uintptr_t gate_ = 0;
};

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_TEMPLATE_LINK_H_

// The process that a domain runs in.
#ifndef DONKY_BACKENDS_SPACES_SPACE_H_
#define DONKY_BACKENDS_SPACES_SPACE_H_

#include "donky-core/backends/spaces/protocol.h"

namespace donky::spaces {

// Turns a fresh child of the template into a domain.
[[noreturn]] void BecomeSpace(const Request& request, long template_pid,
                              int image_fd, int bridge_fd);

// What a domain calls to yield.
void Gate();

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_SPACE_H_

// Which pages a space has written. The kernel says, so a domain can hide none.
#ifndef DONKY_BACKENDS_SPACES_WRITTEN_PAGES_H_
#define DONKY_BACKENDS_SPACES_WRITTEN_PAGES_H_

#include <optional>
#include <span>
#include <vector>

#include "donky-core/monitor/base.h"

namespace donky::spaces {

// The runs of private pages in `ranges`, whether in memory or swapped out. Both
// are in ascending order. It fails without /proc, and for a host that is root
// but has no CAP_SYS_PTRACE.
std::optional<std::vector<Range>> WrittenPages(pid_t pid,
                                               std::span<const Range> ranges);

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_WRITTEN_PAGES_H_

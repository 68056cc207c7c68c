// The two seccomp filters of the helper program.
#ifndef DONKY_BACKENDS_SPACES_FILTERS_H_
#define DONKY_BACKENDS_SPACES_FILTERS_H_

namespace donky::spaces {

// For the template, and so for every thread of every space. agent.S adds the
// strict one to each context. Returns -errno on failure.
long InstallOuterFilter();

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_FILTERS_H_

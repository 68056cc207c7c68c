// Lays out a new space with as few system calls as can be. Pure.
//
// The monitor maps files over an inaccessible arena and then protects the
// pages. In Linux each of those steps splits a mapping, which is most of their
// cost. Nothing else can map pages in a space, so here each accessible run is
// mapped once, with its final protection, and the rest is left unmapped until
// it is first used.
#ifndef DONKY_BACKENDS_SPACES_FIRST_MAPPINGS_H_
#define DONKY_BACKENDS_SPACES_FIRST_MAPPINGS_H_

#include <vector>

#include "donky-core/monitor/backend.h"

namespace donky::spaces {

struct FirstMappings {
  struct Run {
    FileMapping mapping;
    // -1 for zeros.
    int fd;
    int prot;
  };

  // `sources` were mapped in this order, and their `prot` means nothing. The
  // context's own pages are in neither list.
  FirstMappings(const AddressSpace& space, std::span<const Run> sources);

  std::vector<Run> runs;
  std::vector<Range> unmapped;
};

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_FIRST_MAPPINGS_H_

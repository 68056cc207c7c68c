// Bounds the memory that the kernel spends on a space's page tables. Pure.
//
// Touching a page makes a table of 4 KiB for the 2 MiB around it, and the table
// stays when the page is freed. So a domain that keeps within its limit, one
// page at a time, could still leave 240 MiB of tables across a tenant's arena.
// Mapping an empty range afresh frees the tables inside it.
#ifndef DONKY_BACKENDS_SPACES_PAGE_TABLES_H_
#define DONKY_BACKENDS_SPACES_PAGE_TABLES_H_

#include <vector>

#include "donky-core/monitor/address-space.h"
#include "donky-core/monitor/layout.h"

namespace donky::spaces {

class PageTables {
 public:
  // The limit is more tables than the domain's writable pages can need at once.
  PageTables(const AddressSpace& space, size_t memory_limit);

  // Counts the tables that `range` may need, now that it is accessible.
  void Count(Range range);
  bool OverLimit() const { return count_ > limit_; }

  // Returns the empty ranges, to be mapped afresh, and counts all the others.
  std::vector<FileMapping> Reclaim();

 private:
  const AddressSpace& space_;
  const size_t limit_;
  size_t count_ = 0;
};

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_PAGE_TABLES_H_

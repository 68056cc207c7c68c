#include "donky-core/backends/spaces/page-tables.h"

#include <sys/mman.h>

#include <algorithm>

namespace donky::spaces {
namespace {

constexpr size_t kTableSpan = 2 * kMiB;

size_t FirstTable(Range range) { return range.begin / kTableSpan; }
size_t PastLastTable(Range range) { return (range.end - 1) / kTableSpan + 1; }

bool IsEmpty(const AddressSpace::Page& page) {
  return page.use <= AddressSpace::Use::kOwn && page.prot == PROT_NONE &&
         !page.charged && !page.from_file;
}

}  // namespace

PageTables::PageTables(const AddressSpace& space, size_t memory_limit)
    : space_(space), limit_(space.max_regions() + memory_limit / kTableSpan) {}

void PageTables::Count(Range range) {
  count_ += PastLastTable(range) - FirstTable(range);
}

std::vector<FileMapping> PageTables::Reclaim() {
  std::vector<FileMapping> empty;
  size_t counted_up_to = 0;
  count_ = 0;
  for (const auto& [range, page] : space_.Regions(space_.arena())) {
    if (IsEmpty(page)) {
      if (empty.empty() || empty.back().range.end != range.begin) {
        empty.push_back({range});
      }
      empty.back().range.end = range.end;
    } else if (page.use == AddressSpace::Use::kOwn) {
      // The monitor placed the rest, and their size is the host's choice.
      count_ +=
          PastLastTable(range) - std::max(FirstTable(range), counted_up_to);
      counted_up_to = PastLastTable(range);
    }
  }
  std::erase_if(empty, [](const FileMapping& mapping) {
    return mapping.range.size() < kTableSpan;
  });
  return empty;
}

}  // namespace donky::spaces

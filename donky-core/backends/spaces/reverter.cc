#include "donky-core/backends/spaces/reverter.h"

#include <sys/syscall.h>

#include <algorithm>

namespace donky::spaces {

std::vector<Order> Reverter::FirstOrders() const {
  if (saved_.empty()) return {};
  const uint64_t file_size = saved_.back().offset + saved_.back().range.size();
  if (file_size > kCheckpointView.size()) return {};
  const uint64_t size = helper_data_.size();
  return {
      {SYS_mmap,
       {kCheckpointView.begin, file_size, PROT_READ, MAP_PRIVATE | MAP_FIXED,
        kOrdersFile, 0}},
      {SYS_mmap,
       {kHelperDataCopy, size, PROT_READ | PROT_WRITE,
        MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS}},
      {kCopyOrder, {kHelperDataCopy, helper_data_.begin, size}},
      {SYS_mprotect, {kHelperDataCopy, size, PROT_READ}},
  };
}

std::vector<Order> Reverter::Revert(std::span<const Range> written,
                                    const AddressSpace& space) {
  std::vector<Order> orders{
      {kCopyOrder, {helper_data_.begin, kHelperDataCopy, helper_data_.size()}}};
  size_t room = ++times_ % kPeriod == 0 ? 0 : kMaxKept;
  for (const Range run : written) {
    for (const auto& [range, page] : space.Regions(run)) {
      if ((page.prot & PROT_WRITE) != 0 && range.size() <= room) {
        room -= range.size();
        Overwrite(range, &orders);
      } else {
        orders.push_back(
            {SYS_madvise, {range.begin, range.size(), MADV_DONTNEED}});
      }
    }
  }
  return orders;
}

// What the file does not hold was zeros.
void Reverter::Overwrite(Range range, std::vector<Order>* orders) const {
  auto next = std::ranges::partition_point(
      saved_, [&](const auto& run) { return run.range.end <= range.begin; });
  for (uintptr_t at = range.begin; at < range.end;) {
    uintptr_t end = next == saved_.end() ? range.end : next->range.begin;
    uintptr_t from = 0;
    if (end <= at) {
      from = kCheckpointView.begin + next->offset + (at - next->range.begin);
      end = next++->range.end;
    }
    end = std::min(end, range.end);
    orders->push_back({kCopyOrder, {at, from, end - at}});
    at = end;
  }
}

}  // namespace donky::spaces

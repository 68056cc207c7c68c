#include "donky-core/backends/in-process/working-set.h"

namespace donky {

bool WorkingSet::Age() {
  if (++age_ % kPeriod != kFirstEmptied) return false;
  whole_ = false;
  chunks_ = held_;
  return true;
}

Range WorkingSet::Add(uintptr_t address) {
  const uintptr_t chunk = __builtin_align_down(address, kChunk);
  if (whole_ || !chunks_.insert(chunk).second) return {};
  whole_ = chunks_.size() > kMaxChunks;
  return whole_ ? Range{0, UINTPTR_MAX} : Range{chunk, chunk + kChunk};
}

void WorkingSet::Hold(uintptr_t address) {
  const uintptr_t chunk = __builtin_align_down(address, kChunk);
  held_.insert(chunk);
  chunks_.insert(chunk);
}

std::vector<Range> WorkingSet::Clip(Range range) const {
  if (whole_) return {range};
  std::vector<Range> parts;
  for (auto it = chunks_.lower_bound(__builtin_align_down(range.begin, kChunk));
       it != chunks_.end() && *it < range.end; ++it) {
    const uintptr_t begin = std::max(*it, range.begin);
    if (parts.empty() || parts.back().end != begin) parts.push_back({begin});
    parts.back().end = std::min(*it + kChunk, range.end);
  }
  return parts;
}

}  // namespace donky

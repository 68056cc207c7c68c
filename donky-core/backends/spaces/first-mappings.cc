#include "donky-core/backends/spaces/first-mappings.h"

#include <map>

namespace donky::spaces {
namespace {

using Run = FirstMappings::Run;

// By where they start, and disjoint.
using Sources = std::map<uintptr_t, Run>;

Run Cut(Run run, Range range) {
  run.mapping = {range,
                 run.mapping.offset + range.begin - run.mapping.range.begin};
  return run;
}

void SplitAt(Sources* sources, uintptr_t address) {
  Run& run = std::prev(sources->upper_bound(address))->second;
  const Range range = run.mapping.range;
  if (range.begin == address) return;
  sources->emplace(address, Cut(run, {address, range.end}));
  run.mapping.range.end = address;
}

// Every address has a source in the result.
Sources Overlay(std::span<const Run> layers) {
  Sources sources{{0, {{{0, UINTPTR_MAX}}, -1}}};
  for (const Run& layer : layers) {
    const auto [begin, end] = layer.mapping.range;
    SplitAt(&sources, begin);
    SplitAt(&sources, end);
    sources.erase(sources.upper_bound(begin), sources.find(end));
    sources[begin] = layer;
  }
  return sources;
}

bool Continues(const Run& last, const Run& next) {
  const auto& [range, offset] = last.mapping;
  return range.end == next.mapping.range.begin && last.fd == next.fd &&
         last.prot == next.prot &&
         (last.fd < 0 || offset + range.size() == next.mapping.offset);
}

}  // namespace

FirstMappings::FirstMappings(const AddressSpace& space,
                             std::span<const Run> sources) {
  const Sources visible = Overlay(sources);
  for (auto [range, page] : space.Regions(space.arena())) {
    if (page.use == AddressSpace::Use::kLocked) continue;
    if (page.prot == PROT_NONE && !page.charged) {
      if (unmapped.empty() || unmapped.back().end != range.begin) {
        unmapped.push_back(range);
      }
      unmapped.back().end = range.end;
      continue;
    }
    while (range.size() != 0) {
      const Run& source = std::prev(visible.upper_bound(range.begin))->second;
      Run run = Cut(
          source, {range.begin, std::min(range.end, source.mapping.range.end)});
      run.prot = page.prot;
      if (run.fd < 0) run.mapping.offset = 0;
      if (runs.empty() || !Continues(runs.back(), run)) runs.push_back(run);
      runs.back().mapping.range.end = range.begin = run.mapping.range.end;
    }
  }
}

}  // namespace donky::spaces

#include "allocators/budget.h"

#include <malloc.h>

#include <algorithm>

#include "donky/guest.h"

namespace donky {
namespace {

constexpr size_t kMiB = size_t{1024} * 1024;
// The stack, the image's data, V8's read-only heap and its first malloc.
constexpr size_t kEngineSize = 4 * kMiB;
constexpr size_t kCodeRangeSize = 128 * kMiB;

// V8 has two of these, and one more for large young objects.
size_t SemiSpaceSize() {
  return __builtin_align_down(
      std::clamp(donky_memory_limit() / 32, kMiB / 2, 16 * kMiB), kMiB / 4);
}

// A scavenge may promote a whole semi-space while the other one is in use.
size_t Ceiling() { return donky_memory_limit() - 2 * SemiSpaceSize() - kMiB; }

// Null on V8's own threads, which leave all of this alone.
thread_local v8::Isolate* watched = nullptr;

// Bytes in malloc's holes, which are charged but can be used again. It is exact
// after a collection, and then errs low.
size_t reusable = 0;

// The least usage since our last collection: about what is live.
size_t low_water = 0;
bool requested = false;

size_t Usage() {
  return donky_memory_used() - std::min(reusable, donky_memory_used());
}

// Halfway to the limit, so that collections stay few while live data grows. A
// collection shrinks the young generation, and growing back must not set it
// off.
size_t Trigger() {
  return low_water +
         std::max((donky_memory_limit() - low_water) / 2, 4 * SemiSpaceSize());
}

void Measure() {
  reusable = mallinfo2().fordblks;
  low_water = Usage();
  requested = false;
}

void CollectIfRequested(v8::Isolate* isolate, void* /*data*/) {
  if (!requested) return;
  isolate->MemoryPressureNotification(v8::MemoryPressureLevel::kCritical);
  Measure();
}

void BeforeMalloc(size_t size) {
  if (watched == nullptr || requested) return;
  reusable -= std::min(reusable, size);
  const size_t usage = Usage();
  low_water = std::min(low_water, usage);
  if (usage <= Trigger()) return;
  requested = true;
  watched->RequestInterrupt(CollectIfRequested, nullptr);
}

// A loop may run thousands of times between interrupts, and each of these
// leaves tens of kilobytes in ICU that V8 does not count. They report their use
// on entry, where it is safe to collect.
void OnUse(v8::Isolate* isolate, v8::Isolate::UseCounterFeature feature) {
  using enum v8::Isolate::UseCounterFeature;
  static constexpr v8::Isolate::UseCounterFeature kIntl[] = {
      kCollator,
      kDateTimeFormat,
      kDateToLocaleDateString,
      kDateToLocaleString,
      kDateToLocaleTimeString,
      kDisplayNames,
      kDurationFormat,
      kListFormat,
      kNumberFormat,
      kNumberToLocaleString,
      kPluralRules,
      kRelativeTimeFormat,
      kSegmenter,
      kStringLocaleCompare};
  if (std::ranges::count(kIntl, feature) != 0) {
    CollectIfRequested(isolate, nullptr);
  }
}

}  // namespace

v8::ResourceConstraints HeapConstraints() {
  const size_t young = 3 * SemiSpaceSize();
  v8::ResourceConstraints constraints;
  constraints.set_max_young_generation_size_in_bytes(young);
  constraints.set_max_old_generation_size_in_bytes(donky_memory_limit() -
                                                   young - kEngineSize);
  constraints.set_code_range_size_in_bytes(kCodeRangeSize);
  return constraints;
}

void CollectBeforeTheLimit(v8::Isolate* isolate) {
  watched = isolate;
  isolate->SetUseCounterCallback(OnUse);
  // Scavenges go on promoting objects while the interrupt waits.
  isolate->AddGCEpilogueCallback(
      [](v8::Isolate* collected, v8::GCType, v8::GCCallbackFlags) {
        CollectIfRequested(collected, nullptr);
      },
      v8::kGCTypeScavenge);
  Measure();
}

bool HasRoomFor(size_t size) {
  return size <= Ceiling() && donky_memory_used() <= Ceiling() - size;
}

}  // namespace donky

// The linker sends malloc() here. Whatever makes a domain grow also calls it,
// and unlike a system call it is a safe place to ask for a collection.
// NOLINTBEGIN(*-reserved-identifier): the linker chooses these names.
extern "C" void* __real_malloc(size_t size);
extern "C" void* __wrap_malloc(size_t size) {
  donky::BeforeMalloc(size);
  return __real_malloc(size);
}
// NOLINTEND(*-reserved-identifier)

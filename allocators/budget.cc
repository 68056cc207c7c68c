#include "allocators/budget.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "allocators/page-cache.h"
#include "donky/guest.h"

namespace donky {
namespace {

constexpr size_t kMiB = size_t{1024} * 1024;
// The stack, the image's data, V8's read-only heap and its first malloc.
constexpr size_t kEngineSize = 4 * kMiB;
constexpr size_t kCodeRangeSize = 128 * kMiB;

// V8 has two of these, and one more for large young objects.
size_t SemiSpaceSize() {
  return std::bit_ceil(
      std::clamp(donky_memory_limit() / 32, kMiB / 2, 16 * kMiB));
}

// The least growth between two of our collections.
size_t LeastStep() { return donky_memory_limit() / 128; }

// The collector's own tables come from malloc, which must not fail. V8 can do
// without further pages to compact into.
size_t CollectorsCeiling() {
  return donky_memory_limit() - donky_memory_limit() / 128 - kMiB / 2;
}

// A collection may have to copy a whole semi-space.
size_t HeapCeiling() {
  return CollectorsCeiling() - SemiSpaceSize() - LeastStep();
}

// Null on V8's own threads, which leave all of this alone.
thread_local v8::Isolate* watched = nullptr;
std::atomic<bool> collecting = false;
bool requested = false;
std::atomic<bool> refused = false;

// Bytes in malloc's holes, which are charged but can be used again. It is exact
// after a collection, and then errs low.
size_t reusable = 0;

size_t Without(size_t bytes, size_t part) {
  return bytes - std::min(part, bytes);
}

size_t Charged() {
  return Without(donky_memory_used(), PageCache::SpareBytes());
}

bool Fits(size_t size, size_t ceiling) {
  if (size <= ceiling && Charged() <= ceiling - size) return true;
  refused = true;
  return false;
}

// To mark many long arrays of small objects, V8 lists millions of them at once.
// This is how much it may need for that beyond malloc's holes.
size_t MarkingRoom() {
  return Without(std::min(Charged() / 4, 32 * kMiB), reusable);
}

// A count of bytes, and its least value since our last collection.
class Gauge {
 public:
  void Restart(size_t bytes) { least_ = bytes; }

  // Whether it has come halfway to the ceiling, less the room for marking. So
  // collections stay few while live data grows, and garbage leaves half of the
  // room to malloc, which cannot wait for a collection.
  bool IsHigh(size_t bytes) {
    least_ = std::min(least_, bytes);
    const size_t room = Without(HeapCeiling(), least_);
    return bytes - least_ >
           std::max({Without(room, MarkingRoom()) / 2, room / 4, LeastStep()});
  }

 private:
  size_t least_ = 0;
};

// Garbage in malloc's holes adds nothing to the charge, and the holes are of no
// use to V8's heap. So neither count is enough alone.
Gauge with_holes;
Gauge without_holes;

bool IsCollectionDue() {
  const size_t charged = Charged();
  return with_holes.IsHigh(charged) ||
         without_holes.IsHigh(Without(charged, reusable));
}

void Measure() {
  reusable = mallinfo2().fordblks;
  with_holes.Restart(Charged());
  without_holes.Restart(Without(Charged(), reusable));
  requested = false;
}

void CollectIfRequested(v8::Isolate* isolate, void* /*data*/) {
  if (!requested) return;
  isolate->MemoryPressureNotification(v8::MemoryPressureLevel::kCritical);
  Measure();
}

void BeforeMalloc(size_t size) {
  if (watched == nullptr || requested) return;
  reusable = Without(reusable, size);
  // The checks cost more than a small malloc() does.
  static size_t unchecked = 0;
  static size_t last_used = 0;
  unchecked += size;
  const size_t used = donky_memory_used();
  if (std::exchange(last_used, used) == used && unchecked < kMiB / 16) return;
  unchecked = 0;
  if (collecting || !IsCollectionDue()) return;
  requested = true;
  watched->RequestInterrupt(CollectIfRequested, nullptr);
}

void BeforeCollection(v8::Isolate* /*isolate*/, v8::GCType /*type*/,
                      v8::GCCallbackFlags /*flags*/) {
  collecting = true;
}

// Scavenges would go on promoting objects while an interrupt waited. V8 makes
// no callbacks for a collection that starts here.
void AfterCollection(v8::Isolate* isolate, v8::GCType type,
                     v8::GCCallbackFlags /*flags*/) {
  if (type == v8::kGCTypeScavenge) {
    requested = IsCollectionDue() || requested;
    CollectIfRequested(isolate, nullptr);
  }
  collecting = false;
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
  constexpr auto kCollections = static_cast<v8::GCType>(
      v8::kGCTypeScavenge | v8::kGCTypeMarkSweepCompact);
  isolate->AddGCPrologueCallback(BeforeCollection, kCollections);
  isolate->AddGCEpilogueCallback(AfterCollection, kCollections);
  Measure();
}

bool HeapMayGrow(size_t size) {
  return Fits(size, collecting ? CollectorsCeiling() : HeapCeiling());
}

bool HasRoomFor(size_t size) {
  return Fits(size, HeapCeiling() - SemiSpaceSize());
}

bool TakeRefusal() { return refused.exchange(false); }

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

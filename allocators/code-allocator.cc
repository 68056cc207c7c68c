#include "allocators/code-allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "donky/guest.h"

namespace donky::code {
namespace {

constexpr size_t kPageSize = 4096;
constexpr int kWritable = PROT_READ | PROT_WRITE;
constexpr int kExecutable = PROT_READ | PROT_EXEC;
// Changing this many pages twice takes less time than one more message.
constexpr size_t kReach = 128 * kPageSize;

struct Span {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  bool Holds(Span other) const {
    return begin <= other.begin && other.end <= end;
  }
  bool Touches(Span other) const {
    return begin <= other.end && other.begin <= end;
  }
  Span With(Span other) const {
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
};

Span javascript;
bool has_key = false;
Coverage covered = kNothing;
std::mutex mutex;
// The pages of code, as an end for each beginning.
std::map<uintptr_t, uintptr_t> committed;
thread_local int writers = 0;
// What they have asked to write, which may include pages that hold no code.
thread_local std::vector<Span> opened;

Span SpanOf(void* address, size_t size) {
  const auto begin = reinterpret_cast<uintptr_t>(address);
  return {begin, begin + size};
}

bool IsCovered(Span span) {
  return covered >= (javascript.Holds(span) ? kEverything : kWasm);
}

bool IsOpen(Span span) {
  return std::ranges::any_of(opened,
                             [&](Span each) { return each.Holds(span); });
}

// Neighbours merge, so that one message closes them all.
void AddToOpened(Span span) {
  std::erase_if(opened, [&span](Span each) {
    if (!each.Touches(span)) return false;
    span = span.With(each);
    return true;
  });
  opened.push_back(span);
}

bool Protect(Span span, int prot) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): they are the domain's own pages.
  return mprotect(reinterpret_cast<void*>(span.begin), span.end - span.begin,
                  prot) == 0;
}

auto FirstEndingAfter(uintptr_t address) {
  auto next = committed.upper_bound(address);
  if (next != committed.begin() && std::prev(next)->second > address) --next;
  return next;
}

// V8 writes a Wasm function and its entries in the jump tables together, so the
// code within reach is opened too. For a small module that is all of it.
Span Widen(Span span) {
  const std::scoped_lock lock(mutex);
  const auto found = FirstEndingAfter(span.begin);
  if (found == committed.end()) return span;
  const Span run{found->first, found->second};
  if (span.begin < run.begin || run.Touches(javascript)) return span;
  return span.With({std::max(run.begin, span.begin - kReach),
                    std::min(run.end, span.end + kReach)});
}

// V8 cannot go on if this fails.
void ProtectCodeIn(Span span, int prot) {
  const std::scoped_lock lock(mutex);
  for (auto run = FirstEndingAfter(span.begin);
       run != committed.end() && run->first < span.end; ++run) {
    const Span part{std::max(run->first, span.begin),
                    std::min(run->second, span.end)};
    if (!Protect(part, prot)) _Exit(DONKY_EXIT_OUT_OF_MEMORY);
  }
}

void Record(Span span) {
  const std::scoped_lock lock(mutex);
  if (auto after = committed.extract(span.end)) span.end = after.mapped();
  const auto before = FirstEndingAfter(span.begin - 1);
  if (before != committed.end() && before->second == span.begin) {
    before->second = span.end;
  } else {
    committed[span.begin] = span.end;
  }
}

}  // namespace

void Cover(Coverage coverage) {
  has_key = donky_code_open(false);
  covered = has_key ? kNothing : coverage;
}

bool AllowsThreads() { return covered == kNothing; }

void Reserve(void* address, size_t size) {
  if (javascript.end == 0) javascript = SpanOf(address, size);
}

bool Commit(void* address, size_t size) {
  const Span span = SpanOf(address, size);
  Forget(address, size);
  Record(span);
  // Pages that are added during a write are for that write.
  if (writers != 0 && IsCovered(span)) AddToOpened(span);
  // The monitor charges for a page when it first becomes writable.
  const bool done = IsCovered(span)
                        ? Protect(span, kWritable) &&
                              (IsOpen(span) || Protect(span, kExecutable))
                        : Protect(span, kWritable | PROT_EXEC);
  if (!done) Forget(address, size);
  return done;
}

void Forget(void* address, size_t size) {
  const Span span = SpanOf(address, size);
  const std::scoped_lock lock(mutex);
  for (auto run = FirstEndingAfter(span.begin);
       run != committed.end() && run->first < span.end;) {
    const Span old{run->first, run->second};
    run = committed.erase(run);
    if (old.begin < span.begin) committed[old.begin] = span.begin;
    if (old.end > span.end) committed[span.end] = old.end;
  }
  // V8 tries again if it does not like where its first reservation lies.
  if (span.Holds(javascript) && committed.empty()) javascript = {};
}

extern "C" void v8_begin_code_write(uintptr_t address, size_t size) {
  if (writers++ == 0 && has_key) donky_code_open(true);
  const Span span = size == 0
                        ? javascript
                        : Span{__builtin_align_down(address, kPageSize),
                               __builtin_align_up(address + size, kPageSize)};
  if (!IsCovered(span) || IsOpen(span)) return;
  const Span wide = Widen(span);
  AddToOpened(wide);
  ProtectCodeIn(wide, kWritable);
}

extern "C" void v8_end_code_write() {
  if (--writers != 0) return;
  if (has_key) donky_code_open(false);
  for (const Span span : opened) ProtectCodeIn(span, kExecutable);
  opened.clear();
}

}  // namespace donky::code

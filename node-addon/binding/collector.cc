#include "node-addon/binding/collector.h"

#include <algorithm>

namespace donky {
namespace {

constexpr size_t kLeastGrowth = size_t{16} << 20;
// V8 may wait until it has been told of several GiB.
constexpr size_t kMostGrowth = size_t{512} << 20;
// Some versions of V8 abort on a much larger change.
constexpr int64_t kStep = int64_t{1} << 30;

void Adjust(napi_env env, int64_t change) {
  while (change != 0) {
    const int64_t step = std::clamp(change, -kStep, kStep);
    int64_t total = 0;
    napi_adjust_external_memory(env, step, &total);
    change -= step;
  }
}

bool IsCollected(napi_env env, napi_ref weak) {
  napi_value value = nullptr;
  return napi_get_reference_value(env, weak, &value) == napi_ok &&
         value == nullptr;
}

struct HandleScope {
  explicit HandleScope(napi_env owner) : env(owner) {
    napi_open_handle_scope(env, &scope);
  }
  ~HandleScope() { napi_close_handle_scope(env, scope); }

  napi_env env;
  napi_handle_scope scope = nullptr;
};

}  // namespace

// Node-API cannot ask for a collection. But V8 makes a full one at once when it
// is told of more than half of its heap's limit, which no program sets to more
// than kMostSteps can pass.
void CollectGarbage(napi_env env) {
  constexpr int64_t kMostSteps = 128;
  napi_ref witness = nullptr;
  {
    const HandleScope scope(env);
    napi_value object = nullptr;
    napi_create_object(env, &object);
    if (napi_create_reference(env, object, 0, &witness) != napi_ok) return;
  }
  int64_t steps = 0;
  for (; steps < kMostSteps; ++steps) {
    if (const HandleScope scope(env); IsCollected(env, witness)) break;
    Adjust(env, kStep);
  }
  Adjust(env, -steps * kStep);
  napi_delete_reference(env, witness);
}

napi_value Collector::Own(napi_env env, Entry entry) {
  auto* kept = new Entry(std::move(entry));
  kept->collector = shared_from_this();
  napi_value value = nullptr;
  if (napi_create_external(env, kept->handle, Finalize, kept, &value) !=
      napi_ok) {
    kept->free(kept->handle);
    delete kept;
    return nullptr;
  }
  napi_create_reference(env, value, 0, &kept->weak);
  kept->list = &entries_;
  kept->place = entries_.insert(entries_.end(), kept);
  VisitDisposed(env);
  Grew(env, kept->weigh(kept->handle));
  return value;
}

void Collector::Finalize(napi_env env, void* /*handle*/, void* entry) {
  const std::unique_ptr<Entry> gone(static_cast<Entry*>(entry));
  if (gone->handle == nullptr) return;
  Collector& collector = *gone->collector;
  collector.Free(env, gone.get());
  collector.Tell(env, collector.told_ - gone->told);
}

void Collector::Free(napi_env env, Entry* entry) {
  entry->list->erase(entry->place);
  napi_delete_reference(env, entry->weak);
  entry->free(std::exchange(entry->handle, nullptr));
}

bool Collector::Pass(napi_env env) {
  const HandleScope scope(env);
  bool freed = false;
  size_t total = 0;
  for (auto next = entries_.begin(); next != entries_.end();) {
    Entry* entry = *next++;
    total += entry->told = entry->weigh(entry->handle);
    if (entry->told == 0) {
      entry->list = &disposed_;
      disposed_.splice(disposed_.end(), entries_, entry->place);
    } else if (IsCollected(env, entry->weak)) {
      total -= entry->told;
      Free(env, entry);
      freed = true;
    }
  }
  growth_ = 0;
  Tell(env, total);
  return freed;
}

void Collector::Review(napi_env env) {
  Pass(env);
  least_ = std::min(least_, told_);
  if (told_ <= 2 * least_ + kMostGrowth) return;
  CollectGarbage(env);
  Pass(env);
  least_ = told_;
}

// A few for each new handle, in turn, so that they go faster than they come.
void Collector::VisitDisposed(napi_env env) {
  for (int i = 0; i < 4 && !disposed_.empty(); ++i) {
    Entry* entry = disposed_.front();
    disposed_.splice(disposed_.end(), disposed_, entry->place);
    if (IsCollected(env, entry->weak)) Free(env, entry);
  }
}

void Collector::Tell(napi_env env, size_t total) {
  next_pass_ = std::max(kLeastGrowth, total / 4);
  Adjust(env, static_cast<int64_t>(total - std::exchange(told_, total)));
}

void Collector::MakeRoom(napi_env env) {
  if (Pass(env)) return;
  const Clock::time_point began = Clock::now();
  if (began < next_collection_) return;
  CollectGarbage(env);
  if (Pass(env)) return;
  // A host that stays at a limit spends a twentieth of its time here.
  next_collection_ = began + 20 * (Clock::now() - began);
}

}  // namespace donky

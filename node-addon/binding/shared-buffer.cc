// A region with a key of its own, and an ArrayBuffer over its pages.
//
// The ArrayBuffer has a second mapping of them, which only the collector frees.
// So the region can go at any time, whatever view or pending read remains.
#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <memory>

#include "donky-core/monitor/base.h"
#include "node-addon/binding/binding.h"

namespace donky {
namespace {

// Node aborts when the process runs out of mappings.
constexpr int kMaxViews = 8192;
// What the collector is told that a view costs, so that small ones go in time.
constexpr int64_t kViewWeight = 256 * 1024;

std::atomic<int> views;

struct Shared {
  donky_id key = 0;
  donky_id region = 0;
};

// IDs are never reused, so it does no harm to do this twice.
void Free(const Shared* shared) {
  donky_region_free(shared->region, nullptr);
  donky_key_free(shared->key, nullptr);
}

void Delete(const Shared* shared) {
  Free(shared);
  delete shared;
}

// Returns null if there is no room.
void* MapAgain(const donky_view& view, donky_error* error) {
  if (++views > kMaxViews) {
    Fail(error, DONKY_LIMIT,
         "a process may have %d shared buffers, and a disposed one counts "
         "until it is collected",
         kMaxViews);
  } else if (void* data = mremap(view.data, 0, view.size, MREMAP_MAYMOVE);
             data != MAP_FAILED) {
    return data;
  } else {
    FailErrno(error, errno, "map it");
  }
  views--;
  return nullptr;
}

void Unmap(napi_env env, void* data, void* size) {
  munmap(data, std::bit_cast<size_t>(size));
  views--;
  int64_t total = 0;
  napi_adjust_external_memory(env, -kViewWeight, &total);
}

napi_value Create(napi_env env, size_t size, donky_error* error) {
  std::unique_ptr<Shared, decltype(&Delete)> shared(new Shared, Delete);
  shared->key = donky_key_alloc(error);
  if (shared->key == 0) return nullptr;
  shared->region = donky_region_create(shared->key, size, error);
  donky_view view;
  if (shared->region == 0 ||
      !donky_region_attach(shared->region, nullptr, &view, error)) {
    return nullptr;
  }
  void* data = MapAgain(view, error);
  if (data == nullptr) return nullptr;
  donky_region_detach(shared->region, nullptr);

  int64_t total = 0;
  napi_adjust_external_memory(env, kViewWeight, &total);
  napi_value buffer = nullptr;
  // This fails only as the thread ends, when Node may or may not call Unmap().
  napi_create_external_arraybuffer(env, data, size, Unmap,
                                   std::bit_cast<void*>(view.size), &buffer);
  return FromFields(
      env, {{"key", FromNumber(env, shared->key)},
            {"region", FromNumber(env, shared->region)},
            {"buffer", buffer},
            {"handle", FromHandle<Delete>(env, shared.release(), *error)}});
}

}  // namespace

void ExportBuffers(napi_env env, napi_value exports) {
  const napi_property_descriptor functions[] = {
      {.utf8name = "createBuffer", .method = Bind<Create>},
      {.utf8name = "freeBuffer", .method = Bind<Free>},
      {.utf8name = "assignKey", .method = Bind<donky_key_assign>},
      {.utf8name = "freezeRegion", .method = Bind<donky_region_freeze>},
      {.utf8name = "stashRegion", .method = Bind<donky_region_stash>},
      {.utf8name = "thawRegion", .method = Bind<donky_region_thaw>},
  };
  napi_define_properties(env, exports, std::size(functions), functions);
}

}  // namespace donky

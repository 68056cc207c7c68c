// A region with a key of its own, and an ArrayBuffer over its pages.
//
// The ArrayBuffer has a second mapping of them, which only the collector frees.
// So the region can go at any time, whatever view or pending read remains.
#include "node-addon/binding/shared-buffer.h"

#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <cstdio>
#include <memory>

#include "donky/donky.h"
#include "node-addon/binding/napi.h"

namespace donky {
namespace {

// Node aborts when the process runs out of mappings.
constexpr int kMaxViews = 8192;
// What the collector is told that a view costs, so that small ones go in time.
constexpr int64_t kViewWeight = 256 * 1024;

std::atomic<int> views;

struct Shared {
  ~Shared() { Free(); }

  void Free() {
    if (region != 0) donky_region_free(std::exchange(region, 0), nullptr);
    if (key != 0) donky_key_free(std::exchange(key, 0), nullptr);
  }

  donky_id key = 0;
  donky_id region = 0;
};

void Delete(Shared* shared) { delete shared; }

// Returns null if there is no room.
void* MapAgain(const donky_view& view, donky_error* error) {
  *error = {.code = DONKY_LIMIT};
  if (++views > kMaxViews) {
    snprintf(error->message, sizeof error->message,
             "a process may have %d shared buffers, and a disposed one counts "
             "until it is collected",
             kMaxViews);
  } else if (void* data = mremap(view.data, 0, view.size, MREMAP_MAYMOVE);
             data != MAP_FAILED) {
    return data;
  } else {
    snprintf(error->message, sizeof error->message, "could not map it: %m");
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

napi_value Create(napi_env env, napi_callback_info info) {
  const auto [length] = Arguments<1>(env, info);
  const size_t size = ToNumber(env, length);
  auto shared = std::make_unique<Shared>();
  donky_error error;
  shared->key = donky_key_alloc(&error);
  if (shared->key == 0) return FromError(env, error);
  shared->region = donky_region_create(shared->key, size, &error);
  donky_view view;
  if (shared->region == 0 ||
      !donky_region_attach(shared->region, nullptr, &view, &error)) {
    return FromError(env, error);
  }
  void* data = MapAgain(view, &error);
  if (data == nullptr) return FromError(env, error);
  donky_region_detach(shared->region, nullptr);

  int64_t total = 0;
  napi_adjust_external_memory(env, kViewWeight, &total);
  napi_value buffer = nullptr;
  // This fails only as the thread ends, when Node may or may not call Unmap().
  napi_create_external_arraybuffer(env, data, size, Unmap,
                                   std::bit_cast<void*>(view.size), &buffer);
  napi_value id = nullptr;
  napi_create_bigint_uint64(env, shared->region, &id);
  return FromFields(
      env, {{"id", id},
            {"buffer", buffer},
            {"handle", FromHandle<Delete>(env, shared.release(), error)}});
}

napi_value Grant(napi_env env, napi_callback_info info) {
  const auto [handle, holder, rights] = Arguments<3>(env, info);
  const auto* shared = ToHandle<Shared>(env, handle);
  const auto* domain = ToHandle<donky_domain>(env, holder);
  donky_error error;
  return shared == nullptr || domain == nullptr ||
                 donky_key_assign(shared->key, donky_domain_id(domain),
                                  static_cast<unsigned>(ToNumber(env, rights)),
                                  &error)
             ? nullptr
             : FromError(env, error);
}

template <auto kChange>
napi_value Change(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  const auto* shared = ToHandle<Shared>(env, handle);
  donky_error error;
  return shared == nullptr || kChange(shared->region, &error)
             ? nullptr
             : FromError(env, error);
}

napi_value Free(napi_env env, napi_callback_info info) {
  const auto [handle] = Arguments<1>(env, info);
  if (auto* shared = ToHandle<Shared>(env, handle)) shared->Free();
  return nullptr;
}

}  // namespace

void ExportBuffers(napi_env env, napi_value exports) {
  const napi_property_descriptor functions[] = {
      {.utf8name = "createBuffer", .method = Create},
      {.utf8name = "grantBuffer", .method = Grant},
      {.utf8name = "freezeBuffer", .method = Change<donky_region_freeze>},
      {.utf8name = "stashBuffer", .method = Change<donky_region_stash>},
      {.utf8name = "thawBuffer", .method = Change<donky_region_thaw>},
      {.utf8name = "freeBuffer", .method = Free},
  };
  napi_define_properties(env, exports, std::size(functions), functions);
}

}  // namespace donky

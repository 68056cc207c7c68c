// Frees the tenants and snapshots that a program has forgotten.
//
// To Node's collector a tenant is a few small objects, so a program could
// forget thousands before a collection was due. And Node runs finalizers only
// between turns of its event loop, so in a synchronous loop it would free none.
// This tells Node what the handles hold, and frees those that Node has
// collected without waiting for their finalizers.
//
// Both take a pass over all the handles, and Node may collect each time that it
// is told of more. So a pass comes only once the total may have grown by a
// share of itself, and its cost for each tenant does not rise with their
// number.
#ifndef DONKY_NODE_ADDON_BINDING_COLLECTOR_H_
#define DONKY_NODE_ADDON_BINDING_COLLECTOR_H_

#include <node_api.h>

#include <chrono>
#include <list>
#include <memory>

namespace donky {

// Has Node make a full collection now.
void CollectGarbage(napi_env env);

// One for each of Node's threads.
class Collector : public std::enable_shared_from_this<Collector> {
 public:
  // As FromHandle(). `kWeigh` gives the bytes that `handle` holds now, and
  // 0 once it has been disposed.
  template <auto kFree, auto kWeigh, typename T>
  napi_value Own(napi_env env, T* handle) {
    return Own(env, {handle, [](void* data) { kFree(static_cast<T*>(data)); },
                     [](void* data) -> size_t {
                       return kWeigh(*static_cast<T*>(data));
                     }});
  }

  // For when a handle has come to hold `bytes` more.
  void Grew(napi_env env, size_t bytes) {
    growth_ += bytes;
    if (growth_ >= next_pass_) Review(env);
  }

  // For when a limit has been reached. Has Node collect at once.
  void MakeRoom(napi_env env);

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    // Null once it has been freed.
    void* handle;
    void (*free)(void*);
    size_t (*weigh)(void*);
    napi_ref weak;
    // Its part of `told_`.
    size_t told;
    // Node may finalize the handle after the rest of the addon's state.
    std::shared_ptr<Collector> collector;
    std::list<Entry*>* list;
    std::list<Entry*>::iterator place;
  };

  napi_value Own(napi_env env, Entry entry);
  static void Finalize(napi_env env, void* handle, void* entry);
  void Free(napi_env env, Entry* entry);
  // Returns whether it has freed any.
  bool Pass(napi_env env);
  // A pass, and a collection if V8 has put that off for too long.
  void Review(napi_env env);
  void VisitDisposed(napi_env env);
  void Tell(napi_env env, size_t total);

  std::list<Entry*> entries_;
  // These hold only their records, so a pass leaves them out.
  std::list<Entry*> disposed_;
  size_t told_ = 0;
  // The least total since the last collection that Review() forced.
  size_t least_ = 0;
  size_t growth_ = 0;
  size_t next_pass_ = 0;
  Clock::time_point next_collection_;
};

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_COLLECTOR_H_

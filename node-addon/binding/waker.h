// Calls a JavaScript function from another thread, through the event loop.
#ifndef DONKY_NODE_ADDON_BINDING_WAKER_H_
#define DONKY_NODE_ADDON_BINDING_WAKER_H_

#include <node_api.h>

#include <memory>
#include <mutex>

namespace donky {

class Waker {
 public:
  static std::shared_ptr<Waker> Create(napi_env env, napi_value function);

  // From any thread. It does nothing once the event loop has gone.
  void Wake(uintptr_t argument);

  // Whether it keeps the event loop alive. At first it does not.
  void Hold(napi_env env, bool held);

 private:
  std::mutex mutex_;
  napi_threadsafe_function function_ = nullptr;
};

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_WAKER_H_

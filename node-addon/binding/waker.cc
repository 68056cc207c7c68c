#include "node-addon/binding/waker.h"

#include <bit>

#include "node-addon/binding/napi.h"

namespace donky {

std::shared_ptr<Waker> Waker::Create(napi_env env, napi_value function) {
  auto waker = std::make_shared<Waker>();
  const napi_finalize forget = [](napi_env /*env*/, void* data,
                                  void* /*hint*/) {
    const std::unique_ptr<std::shared_ptr<Waker>> self(
        static_cast<std::shared_ptr<Waker>*>(data));
    const std::scoped_lock lock((*self)->mutex_);
    (*self)->function_ = nullptr;
  };
  const napi_threadsafe_function_call_js call =
      [](napi_env env, napi_value function, void* /*context*/, void* data) {
        if (env == nullptr) return;
        napi_value argument = FromNumber(env, std::bit_cast<uintptr_t>(data));
        napi_call_function(env, function, function, 1, &argument, nullptr);
      };
  napi_value name = nullptr;
  napi_create_string_utf8(env, "donky", NAPI_AUTO_LENGTH, &name);
  auto* share = new std::shared_ptr(waker);
  if (napi_create_threadsafe_function(env, function, nullptr, name, 0, 1, share,
                                      forget, nullptr, call,
                                      &waker->function_) != napi_ok) {
    delete share;
  }
  waker->Hold(env, false);
  return waker;
}

void Waker::Wake(uintptr_t argument) {
  const std::scoped_lock lock(mutex_);
  if (function_ != nullptr &&
      napi_call_threadsafe_function(function_, std::bit_cast<void*>(argument),
                                    napi_tsfn_nonblocking) == napi_closing) {
    function_ = nullptr;
  }
}

void Waker::Hold(napi_env env, bool held) {
  const std::scoped_lock lock(mutex_);
  if (function_ == nullptr) return;
  if (held) {
    napi_ref_threadsafe_function(env, function_);
  } else {
    napi_unref_threadsafe_function(env, function_);
  }
}

}  // namespace donky

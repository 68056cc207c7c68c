// Conversions between C++ and JavaScript values. They use Node-API's C
// functions alone, because those can be called safely while a worker thread is
// being terminated: every call then simply fails. Types are checked in src/.
#ifndef DONKY_NODE_ADDON_BINDING_NAPI_H_
#define DONKY_NODE_ADDON_BINDING_NAPI_H_

#include <node_api.h>

#include <array>
#include <span>
#include <string>
#include <utility>

#include "donky/api.h"

namespace donky {

template <size_t kCount>
std::array<napi_value, kCount> Arguments(napi_env env,
                                         napi_callback_info info) {
  std::array<napi_value, kCount> values{};
  size_t count = kCount;
  napi_get_cb_info(env, info, &count, values.data(), nullptr, nullptr);
  return values;
}

inline std::string ToString(napi_env env, napi_value value) {
  size_t size = 0;
  napi_get_value_string_utf8(env, value, nullptr, 0, &size);
  std::string text(size, '\0');
  napi_get_value_string_utf8(env, value, text.data(), size + 1, &size);
  return text;
}

inline uint64_t ToNumber(napi_env env, napi_value value) {
  int64_t number = 0;
  napi_get_value_int64(env, value, &number);
  return static_cast<uint64_t>(number);
}

// Valid while `value` is alive.
inline std::span<const uint8_t> ToBytes(napi_env env, napi_value value) {
  void* data = nullptr;
  size_t size = 0;
  napi_get_buffer_info(env, value, &data, &size);
  return {static_cast<const uint8_t*>(data), size};
}

template <typename T>
T* ToHandle(napi_env env, napi_value value) {
  void* handle = nullptr;
  napi_get_value_external(env, value, &handle);
  return static_cast<T*>(handle);
}

inline napi_value Field(napi_env env, napi_value object, const char* name) {
  napi_value value = nullptr;
  napi_get_named_property(env, object, name, &value);
  return value;
}

inline napi_value FromNumber(napi_env env, uint64_t number) {
  napi_value value = nullptr;
  napi_create_double(env, static_cast<double>(number), &value);
  return value;
}

inline napi_value FromBytes(napi_env env, std::span<const uint8_t> bytes) {
  napi_value value = nullptr;
  napi_create_buffer_copy(env, bytes.size(), bytes.data(), nullptr, &value);
  return value;
}

inline napi_value FromFields(
    napi_env env,
    std::initializer_list<std::pair<const char*, napi_value>> fields) {
  napi_value object = nullptr;
  napi_create_object(env, &object);
  for (const auto& [name, value] : fields) {
    napi_set_named_property(env, object, name, value);
  }
  return object;
}

// A failure is returned, so that it is never confused with an exception.
inline napi_value FromError(napi_env env, const donky_error& error) {
  napi_value message = nullptr;
  napi_value address = nullptr;
  napi_create_string_utf8(env, error.message, NAPI_AUTO_LENGTH, &message);
  napi_create_bigint_uint64(env, error.address, &address);
  return FromFields(env, {{"status", FromNumber(env, error.code)},
                          {"access", FromNumber(env, error.access)},
                          {"address", address},
                          {"message", message}});
}

// JavaScript owns `handle` from now on.
template <auto kFree, typename T>
napi_value FromHandle(napi_env env, T* handle, const donky_error& error) {
  if (handle == nullptr) return FromError(env, error);
  napi_value value = nullptr;
  const napi_finalize finalize = [](napi_env /*env*/, void* data,
                                    void* /*hint*/) {
    kFree(static_cast<T*>(data));
  };
  if (napi_create_external(env, handle, finalize, nullptr, &value) != napi_ok) {
    kFree(handle);
  }
  return value;
}

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_NAPI_H_

// Conversions between C++ and JavaScript values. They use Node-API's C
// functions alone, because those can be called safely while a worker thread is
// being terminated: every call then simply fails. Types are checked in src/.
#ifndef DONKY_NODE_ADDON_BINDING_NAPI_H_
#define DONKY_NODE_ADDON_BINDING_NAPI_H_

#include <node_api.h>

#include <array>
#include <list>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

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

// From a BigInt.
inline uint64_t ToWord(napi_env env, napi_value value) {
  uint64_t word = 0;
  bool lossless = false;
  napi_get_value_bigint_uint64(env, value, &word, &lossless);
  return word;
}

inline std::vector<napi_value> ToElements(napi_env env, napi_value array) {
  uint32_t length = 0;
  napi_get_array_length(env, array, &length);
  std::vector<napi_value> elements(length);
  for (uint32_t i = 0; i < length; ++i) {
    napi_get_element(env, array, i, &elements[i]);
  }
  return elements;
}

// The memory of a typed array. Valid while `value` is alive.
inline std::span<uint8_t> ToBytes(napi_env env, napi_value value) {
  void* data = nullptr;
  size_t size = 0;
  napi_get_buffer_info(env, value, &data, &size);
  return {static_cast<uint8_t*>(data), size};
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

// Turns a call's arguments into a function's parameters, in order.
struct ArgumentReader {
  template <typename T>
  T Next() {
    if constexpr (std::is_same_v<T, napi_env>) {
      return env;
    } else if constexpr (std::is_same_v<T, donky_error*>) {
      return &error;
    } else if constexpr (std::is_same_v<T, napi_value>) {
      return *next++;
    } else if constexpr (std::is_same_v<T, const char*>) {
      return texts.emplace_back(ToString(env, *next++)).c_str();
    } else if constexpr (std::is_pointer_v<T>) {
      T handle = static_cast<T>(ToHandle<void>(env, *next++));
      lacks_handle |= handle == nullptr;
      return handle;
    } else {
      return static_cast<T>(ToNumber(env, *next++));
    }
  }

  napi_env env;
  const napi_value* next;
  std::list<std::string> texts;
  // That happens only while the thread is being terminated.
  bool lacks_handle = false;
  donky_error error{};
};

// Lets JavaScript call `kFunction`, which may be one of the C API's. If that
// returns false or null and has filled in its error, JavaScript gets the error.
template <auto kFunction>
napi_value Bind(napi_env env, napi_callback_info info) {
  return [&]<typename R, typename... P>(R (*)(P...)) -> napi_value {
    const std::array values = Arguments<sizeof...(P)>(env, info);
    ArgumentReader reader{env, values.data()};
    const std::tuple<P...> parameters{reader.Next<P>()...};
    if (reader.lacks_handle) return nullptr;
    if constexpr (std::is_void_v<R>) {
      std::apply(kFunction, parameters);
      return nullptr;
    } else {
      const R result = std::apply(kFunction, parameters);
      if (!result && reader.error.code != DONKY_OK) {
        return FromError(env, reader.error);
      }
      if constexpr (std::is_same_v<R, napi_value>) {
        return result;
      } else if constexpr (std::is_same_v<R, bool>) {
        napi_value flag = nullptr;
        napi_get_boolean(env, result, &flag);
        return flag;
      } else {
        return FromNumber(env, result);
      }
    }
  }(kFunction);
}

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_NAPI_H_

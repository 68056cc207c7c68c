// The one place where the engine narrows a JavaScript value to a C++ type.
// Local::As checks nothing in a release build, so no other file uses it.
#ifndef DONKY_ENGINE_READER_H_
#define DONKY_ENGINE_READER_H_

#include <optional>
#include <tuple>
#include <type_traits>

#include "engine/values.h"

namespace donky {

// An array's own elements, which are all of one type.
template <typename T>
struct List : v8::LocalVector<T> {
  List() : v8::LocalVector<T>(v8::Isolate::GetCurrent()) {}
};

// Each Is() says whether `value` is of the type that `out` points to, and if
// so stores it. None converts a value, runs a script or throws. Other files add
// overloads for their own types.

#define DONKY_READ_LOCAL(Type, test)                      \
  inline bool Is(Value value, v8::Local<v8::Type>* out) { \
    if (!value->test()) return false;                     \
    *out = value.As<v8::Type>();                          \
    return true;                                          \
  }
DONKY_READ_LOCAL(Array, IsArray)
DONKY_READ_LOCAL(ArrayBuffer, IsArrayBuffer)
DONKY_READ_LOCAL(ArrayBufferView, IsArrayBufferView)
DONKY_READ_LOCAL(BigInt, IsBigInt)
DONKY_READ_LOCAL(BigIntObject, IsBigIntObject)
DONKY_READ_LOCAL(BooleanObject, IsBooleanObject)
DONKY_READ_LOCAL(Date, IsDate)
DONKY_READ_LOCAL(Function, IsFunction)
DONKY_READ_LOCAL(Map, IsMap)
DONKY_READ_LOCAL(Name, IsName)
DONKY_READ_LOCAL(NumberObject, IsNumberObject)
DONKY_READ_LOCAL(Object, IsObject)
DONKY_READ_LOCAL(Promise, IsPromise)
DONKY_READ_LOCAL(Proxy, IsProxy)
DONKY_READ_LOCAL(RegExp, IsRegExp)
DONKY_READ_LOCAL(Set, IsSet)
DONKY_READ_LOCAL(String, IsString)
DONKY_READ_LOCAL(StringObject, IsStringObject)
#undef DONKY_READ_LOCAL

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define DONKY_READ_PRIMITIVE(Native, Type)   \
  inline bool Is(Value value, Native* out) { \
    if (!value->Is##Type()) return false;    \
    *out = value.As<v8::Type>()->Value();    \
    return true;                             \
  }
DONKY_READ_PRIMITIVE(bool, Boolean)
DONKY_READ_PRIMITIVE(double, Number)
DONKY_READ_PRIMITIVE(int32_t, Int32)
DONKY_READ_PRIMITIVE(uint32_t, Uint32)
// NOLINTEND(bugprone-macro-parentheses)
#undef DONKY_READ_PRIMITIVE

inline bool Is(Value value, Value* out) {
  *out = value;
  return true;
}

inline bool Is(v8::Local<v8::Data> data, v8::Local<v8::ModuleRequest>* out) {
  if (!data->IsModuleRequest()) return false;
  *out = data.As<v8::ModuleRequest>();
  return true;
}

inline bool Is(v8::Local<v8::Data> data, v8::Local<v8::Module>* out) {
  if (!data->IsModule()) return false;
  *out = data.As<v8::Module>();
  return true;
}

// Undefined, unless `data` is a JavaScript value.
inline Value ValueOf(v8::Local<v8::Data> data) {
  if (data->IsValue()) return data.As<v8::Value>();
  return v8::Undefined(v8::Isolate::GetCurrent());
}

template <typename T>
bool Is(Value value, std::optional<T>* out) {
  return value->IsUndefined() || Is(value, &out->emplace());
}

template <typename T>
bool Is(Value value, List<T>* out) {
  v8::Local<v8::Array> array;
  if (!Is(value, &array)) return false;
  for (uint32_t i = 0; i < array->Length(); ++i) {
    v8::Local<T> element;
    if (!HasElement(array, i) || !Is(ElementOf(array, i), &element)) {
      return false;
    }
    out->push_back(element);
  }
  return true;
}

// As Is(), but it throws a TypeError if the type is wrong.
template <typename T>
bool Read(Value value, T* out) {
  if (Is(value, out)) return true;
  ThrowTypeError("The engine was given a value of the wrong type.");
  return false;
}

// For the result of something that may have thrown.
template <typename From, typename T>
bool Read(v8::MaybeLocal<From> result, T* out) {
  Value value;
  return result.ToLocal(&value) && Read(value, out);
}

// Reads the first elements of an array.
template <typename... T>
bool ReadElements(Value value, T*... out) {
  v8::Local<v8::Array> array;
  uint32_t index = 0;
  return Read(value, &array) && (Read(ElementOf(array, index++), out) && ...);
}

namespace reader {

template <typename T>
void Return(const CallInfo& info, T result) {
  info.GetReturnValue().Set(result);
}

template <typename T>
void Return(const CallInfo& info, v8::MaybeLocal<T> result) {
  v8::Local<T> value;
  if (result.ToLocal(&value)) Return(info, value);
}

template <typename T>
void Return(const CallInfo& info, std::optional<T> result) {
  if (result) Return(info, *result);
}

template <typename Result, typename... Parameters>
void Call(Result (*function)(Parameters...), const CallInfo& info) {
  std::tuple<std::decay_t<Parameters>...> arguments;
  const auto read = [&](auto&... each) {
    [[maybe_unused]] int index = 0;
    return (Read(info[index++], &each) && ...);
  };
  if (!std::apply(read, arguments)) return;
  if constexpr (std::is_void_v<Result>) {
    std::apply(function, std::move(arguments));
  } else {
    Return(info, std::apply(function, std::move(arguments)));
  }
}

}  // namespace reader

// Makes a function callable from JavaScript. Its parameters' types say what the
// arguments must be. An empty result means that it has thrown.
template <auto kFunction>
void Native(const CallInfo& info) {
  reader::Call(kFunction, info);
}

}  // namespace donky

#endif  // DONKY_ENGINE_READER_H_

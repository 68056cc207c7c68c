// Exceptions across a dcall. No object crosses: the caller makes a new one, of
// a standard type, with a short message of printable ASCII.
//
// In the results, word 5 is 0 for a return and otherwise the type. Word 4 is
// the size of the message, which is in the bridge or, without one, in words 0
// to 3.
#ifndef DONKY_DCALL_EXCEPTIONS_H_
#define DONKY_DCALL_EXCEPTIONS_H_

#include <algorithm>
#include <cstring>
#include <new>

#include "donky/dcall/message.h"

namespace donky::dcall {

constexpr size_t kThrownWord = 5;
constexpr size_t kSizeWord = 4;
constexpr size_t kMaxMessageSize = 256;

inline size_t MessageLimit(const Bridge& bridge) {
  return bridge.capacity() != 0 ? kMaxMessageSize
                                : kSizeWord * sizeof(uint64_t);
}

template <typename... Types>
struct ExceptionList {
  // The place, from 1, of the last type that `thrown` has; the first otherwise.
  static uint64_t NumberOf(const std::exception& thrown) {
    uint64_t place = 0;
    uint64_t number = 1;
    ((++place, number = dynamic_cast<const Types*>(&thrown) ? place : number),
     ...);
    return number;
  }

  [[noreturn]] static void Throw(uint64_t number, const std::string& message) {
    uint64_t place = 0;
    ((++place == number ? ThrowAs<Types>(message) : void()), ...);
    throw std::runtime_error(message);
  }

  template <typename Type>
  static void ThrowAs(const std::string& message) {
    if constexpr (std::is_constructible_v<Type, std::string>) {
      throw Type(message);
    } else {
      throw Type();
    }
  }
};

// Their places are part of the format. A base comes before what derives from
// it.
using Exceptions =
    ExceptionList<std::runtime_error, std::logic_error, std::invalid_argument,
                  std::domain_error, std::length_error, std::out_of_range,
                  std::range_error, std::overflow_error, std::underflow_error,
                  std::bad_alloc>;

inline donky_words PackException(const Bridge& bridge, uint64_t number,
                                 const char* message) {
  donky_words words{};
  const size_t size = strnlen(message, MessageLimit(bridge));
  if (bridge.capacity() != 0) {
    bridge.Write({message, size});
  } else {
    memcpy(words.word, message, size);
  }
  words.word[kSizeWord] = size;
  words.word[kThrownWord] = number;
  return words;
}

// Returns the results of `serve`, or what it throws.
template <typename Serve>
donky_words Catching(const Bridge& bridge, const Serve& serve) {
  try {
    return serve();
  } catch (const std::exception& thrown) {
    return PackException(bridge, Exceptions::NumberOf(thrown), thrown.what());
  } catch (...) {
    return PackException(bridge, 1, "an exception of an unknown type");
  }
}

inline void RethrowIfThrown(const Bridge& bridge, const donky_words& words) {
  if (words.word[kThrownWord] == 0) return;
  const size_t size =
      std::min<uint64_t>(words.word[kSizeWord], MessageLimit(bridge));
  std::string message =
      bridge.capacity() != 0
          ? bridge.Read(size)
          : std::string(reinterpret_cast<const char*>(words.word), size);
  std::ranges::replace_if(
      message, [](char c) { return c < ' ' || c > '~'; }, '?');
  Exceptions::Throw(words.word[kThrownWord], message);
}

}  // namespace donky::dcall

#endif  // DONKY_DCALL_EXCEPTIONS_H_

// The values of a typed dcall, as words and bytes.
//
// Each value takes the next word. For text or bytes that word is the size, and
// the contents follow one another in the bridge's data.
#ifndef DONKY_DCALL_MESSAGE_H_
#define DONKY_DCALL_MESSAGE_H_

#include <bit>
#include <concepts>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "donky/abi.h"

namespace donky {

// A failure of Donky's own. The other side of a dcall cannot throw one.
class Error : public std::runtime_error {
 public:
  explicit Error(const donky_error& error)
      : std::runtime_error(error.message),
        code(error.code),
        access(error.access),
        address(error.address) {}
  Error(donky_code reason, const char* message)
      : std::runtime_error(message), code(reason) {}

  donky_code code;
  donky_access access = DONKY_ACCESS_NONE;
  uint64_t address = 0;
};

// Calls a function of the C API with `arguments` and an error, and throws that.
template <typename Function, typename... Arguments>
auto Check(Function function, Arguments... arguments) {
  donky_error error{};
  const auto result = function(arguments..., &error);
  if (!result) throw Error(error);
  return result;
}

namespace dcall {

// Any word makes a valid one. That leaves out pointers, structures, and enums
// with no fixed underlying type.
template <typename T>
concept Scalar = sizeof(T) <= sizeof(uint64_t) &&
                 (std::is_arithmetic_v<T> ||
                  (std::is_enum_v<T> &&
                   requires(std::underlying_type_t<T> value) { T{value}; }));

template <typename T>
concept Owned =
    std::same_as<T, std::string> || std::same_as<T, std::vector<uint8_t>>;

// Valid until the function that gets it returns.
template <typename T>
concept Borrowed = std::same_as<T, std::string_view> ||
                   std::same_as<T, std::span<const uint8_t>>;

template <typename T>
concept Parameter = Scalar<T> || Owned<T> || Borrowed<T>;

template <typename T>
concept Result = std::is_void_v<T> || Scalar<T> || Owned<T>;

// The bytes that go with a dcall. Between two domains there are none.
class Bridge {
 public:
  virtual size_t capacity() const = 0;
  virtual void Write(std::string_view bytes) const = 0;
  virtual std::string Read(size_t size) const = 0;

 protected:
  ~Bridge() = default;
};

template <Scalar T>
uint64_t ToWord(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<uint64_t>(static_cast<double>(value));
  } else {
    return static_cast<uint64_t>(value);
  }
}

template <Scalar T>
T FromWord(uint64_t word) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(std::bit_cast<double>(word));
  } else if constexpr (std::is_enum_v<T>) {
    return T{static_cast<std::underlying_type_t<T>>(word)};
  } else {
    return static_cast<T>(word);
  }
}

inline void CheckRoom(const Bridge& bridge, size_t used, uint64_t more) {
  if (more <= bridge.capacity() - used) return;
  throw bridge.capacity() == 0
      ? Error(DONKY_UNSUPPORTED,
              "between domains, text and bytes need a region")
      : Error(DONKY_LIMIT, "a dcall carries at most 128 KiB of text and bytes");
}

template <Parameter... T>
donky_words Pack(const Bridge& bridge, const T&... values) {
  std::string bytes;
  [[maybe_unused]] const auto put =
      [&]<typename Value>(const Value& value) -> uint64_t {
    if constexpr (Scalar<Value>) {
      return ToWord(value);
    } else {
      CheckRoom(bridge, bytes.size(), value.size());
      bytes.append(reinterpret_cast<const char*>(value.data()), value.size());
      return value.size();
    }
  };
  const donky_words words{{put(values)...}};
  if (!bytes.empty()) bridge.Write(bytes);
  return words;
}

// The values that the other side sent. Its sizes are bounded, and its bytes
// copied once, before any is used.
template <Parameter... T>
class Unpacker {
 public:
  Unpacker(const Bridge& bridge, const donky_words& words) : words_(words) {
    size_t size = 0;
    const uint64_t* word = words_.word;
    for (const bool scalar : std::initializer_list<bool>{Scalar<T>...}) {
      const uint64_t more = scalar ? 0 : *word;
      CheckRoom(bridge, size, more);
      size += more;
      word++;
    }
    if (size != 0) bytes_ = bridge.Read(size);
  }

  // Once for each of `T`, in order.
  template <Parameter Value>
  Value Next() {
    const uint64_t word = words_.word[index_++];
    if constexpr (Scalar<Value>) {
      return FromWord<Value>(word);
    } else {
      const auto* begin =
          reinterpret_cast<const typename Value::value_type*>(bytes_.data()) +
          offset_;
      offset_ += word;
      return Value(begin, begin + word);
    }
  }

 private:
  donky_words words_;
  std::string bytes_;
  size_t index_ = 0;
  size_t offset_ = 0;
};

}  // namespace dcall
}  // namespace donky

#endif  // DONKY_DCALL_MESSAGE_H_

// The entries of the image that the typed wrappers are tested with.
#ifndef DONKY_SDK_DCALL_IMAGE_H_
#define DONKY_SDK_DCALL_IMAGE_H_

#include "donky/dcall.h"

namespace donky::typed {

enum class Kind : int8_t {
  kOutOfRange = -1,
  kDerived,
  kBadAlloc,
  kInteger,
  kError
};

using Bytes = std::vector<uint8_t>;

constexpr Dcall<int(int, int)> kAdd{1};
constexpr Dcall<std::string(int8_t, uint64_t, bool, float, double, Kind)>
    kDescribe{2};
constexpr Dcall<Bytes(std::string_view, int, std::span<const uint8_t>,
                      const std::string&)>
    kJoin{3};
constexpr Dcall<std::string(size_t)> kMakeText{4};
constexpr Dcall<void(Kind, std::string)> kThrow{5};
// Both sides have it. Each calls the other's with one less, and adds a letter.
constexpr Dcall<std::string(int, std::string_view)> kBounce{6};
// Calls the host's kThrow, and says what it caught.
constexpr Dcall<std::string(Kind, std::string)> kCatch{7};
// Answers with any size and any type of exception, and a bridge of bad bytes.
constexpr Dcall<std::string(uint64_t size, uint64_t thrown)> kLie{8};
// Sends the host's kJoin sizes that add up to a small number, and says what
// came.
constexpr Dcall<std::string()> kLieToHost{9};
constexpr Dcall<void()> kSpin{10};
constexpr Dcall<int(uint64_t address)> kRead{11};
// Says how typed calls to a child of its own went.
constexpr Dcall<std::string()> kUseChild{12};
constexpr Dcall<void()> kThrowLong{13};

// What both sides serve as kThrow.
inline void Throw(Kind kind, const std::string& message) {
  struct Derived : std::invalid_argument {
    using invalid_argument::invalid_argument;
  };
  if (kind == Kind::kOutOfRange) throw std::out_of_range(message);
  if (kind == Kind::kDerived) throw Derived(message);
  if (kind == Kind::kBadAlloc) throw std::bad_alloc();
  if (kind == Kind::kError) throw Error(DONKY_TIMEOUT, message.c_str());
  throw 7;
}

// The exact type and the message of what `action` throws.
template <typename Action>
std::string Caught(const Action& action) {
  try {
    action();
  } catch (const std::exception& thrown) {
    const std::type_info& type = typeid(thrown);
    const std::string message = thrown.what();
    if (type == typeid(std::bad_alloc)) return "bad_alloc";
    if (type == typeid(std::out_of_range)) return "out_of_range: " + message;
    if (type == typeid(std::invalid_argument))
      return "invalid_argument: " + message;
    if (type == typeid(std::runtime_error)) return "runtime_error: " + message;
    const auto* error = dynamic_cast<const Error*>(&thrown);
    return error != nullptr ? "Error " + std::to_string(error->code) : "other";
  }
  return "nothing";
}

}  // namespace donky::typed

#endif  // DONKY_SDK_DCALL_IMAGE_H_

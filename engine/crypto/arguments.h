// The arguments and results of the cryptographic natives.
//
// A native that fails for what its arguments hold returns a string with
// BoringSSL's reason, such as "BAD_DECRYPT". None returns a string otherwise.
#ifndef DONKY_ENGINE_CRYPTO_ARGUMENTS_H_
#define DONKY_ENGINE_CRYPTO_ARGUMENTS_H_

#include <openssl/bn.h>
#include <openssl/bytestring.h>

#include <memory>

#include "engine/crypto/platform.h"

namespace donky::crypto {

// Bytes of any length, which another thread may be changing: a message, or room
// for a result. They are handled in slices.
struct Data : std::span<uint8_t> {};
bool Is(Value value, Data* out);

// Bytes that are handled in one piece, such as a key or a salt. They are not
// shared, and are within this limit, which runtime/crypto/natives.ts repeats.
constexpr size_t kMaxParameterSize = size_t{1024} * 1024;
struct Parameter : Bytes {};
bool Is(Value value, Parameter* out);

// A short string, which needs no destructor.
class Name {
 public:
  bool operator==(std::string_view other) const {
    return other == std::string_view(text_, size_);
  }

  // The entry of `table` that has this `name`, or null.
  template <typename Entry, size_t kCount>
  const Entry* In(const Entry (&table)[kCount]) const {
    for (const Entry& entry : table) {
      if (*this == entry.name) return &entry;
    }
    return nullptr;
  }

 private:
  friend bool Is(Value value, Name* out);

  char text_[24];
  size_t size_ = 0;
};

Value Undefined();

// The reason for BoringSSL's first error.
Value Failure();

inline Value UndefinedIf(bool succeeded) {
  return succeeded ? Undefined() : Failure();
}

// Null if it has more bits than BoringSSL's arithmetic allows.
bssl::UniquePtr<BIGNUM> NumberOf(Bytes big_endian);
Value BytesOfNumber(const BIGNUM* number);

// The bytes that `write` adds to a CBB.
template <typename Write>
Value Written(Write write) {
  bssl::ScopedCBB out;
  if (!CBB_init(out.get(), 128) || !write(out.get()) || !CBB_flush(out.get())) {
    return Failure();
  }
  return NewBytes({CBB_data(out.get()), CBB_len(out.get())});
}

// The state of a hash or a cipher. An empty JavaScript object owns it.
class State {
 public:
  enum class Kind { kHash, kCipher };

  explicit State(Kind kind) : kind_(kind) {}
  virtual ~State() = default;

  static MaybeValue Wrap(std::unique_ptr<State> state);
  // Null unless `value` owns a state of that kind.
  static State* Of(Value value, Kind kind);

 private:
  static void OnCollected(const v8::WeakCallbackInfo<State>& info);

  Kind kind_;
  v8::Global<v8::Object> owner_;
};

template <std::derived_from<State> T>
bool Is(Value value, T** out) {
  *out = static_cast<T*>(State::Of(value, T::kKind));
  return *out != nullptr;
}

}  // namespace donky::crypto

#endif  // DONKY_ENGINE_CRYPTO_ARGUMENTS_H_

// Symmetric ciphers. runtime/types/crypto.d.ts describes each function.
#ifndef DONKY_ENGINE_CRYPTO_CIPHERS_H_
#define DONKY_ENGINE_CRYPTO_CIPHERS_H_

#include "engine/crypto/arguments.h"

namespace donky::crypto {

// Each method returns whether it succeeded, and moves `out` past what it wrote.
class Cipher : public State {
 public:
  static constexpr Kind kKind = Kind::kCipher;

  Cipher() : State(kKind) {}

  virtual bool Authenticate(Bytes data) = 0;
  virtual bool Update(Bytes data, std::span<uint8_t>* out) = 0;
  // An encryption fills `tag`, and a decryption checks it.
  virtual bool Finish(std::span<uint8_t> tag, std::span<uint8_t>* out) = 0;
  virtual void SetPadding(bool /*padded*/) {}

  // False after the end, and after a stop that left part of the data out.
  bool usable = true;
};

MaybeValue NewCipher(Name name, Parameter key, Parameter iv, bool encrypt);
Value UpdateCipher(Cipher* cipher, bool padded, Data data,
                   std::optional<Data> out);
Value FinishCipher(Cipher* cipher, bool padded, Data tag, Data out);

Value WrapKey(Parameter key, Parameter iv, bool encrypt, Parameter data);

}  // namespace donky::crypto

#endif  // DONKY_ENGINE_CRYPTO_CIPHERS_H_

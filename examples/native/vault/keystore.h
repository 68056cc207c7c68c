// A secret key, and what Mbed TLS does with it. It knows nothing of Donky: the
// vault and the control run the same code.
#ifndef DONKY_EXAMPLES_NATIVE_VAULT_KEYSTORE_H_
#define DONKY_EXAMPLES_NATIVE_VAULT_KEYSTORE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace vault {

using Key = std::array<uint8_t, 32>;

// Nothing, unless `sealed` was made with `key` and has not been changed.
std::optional<std::string> OpenWith(const Key& key, std::string_view sealed);

class Keystore {
 public:
  // Makes a new key.
  Keystore();

  // AES-256-GCM. A sealed message is a nonce, a tag and the ciphertext.
  std::string Seal(std::string_view text) const;
  std::string Open(std::string_view sealed) const;

  // PBKDF2 with HMAC-SHA-256, salted with the key.
  std::string Stretch(std::string_view password, uint32_t rounds) const;

 private:
  alignas(8) Key key_{};
};

}  // namespace vault

#endif  // DONKY_EXAMPLES_NATIVE_VAULT_KEYSTORE_H_

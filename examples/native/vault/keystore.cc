#include "examples/native/vault/keystore.h"

#include <mbedtls/entropy.h>
#include <mbedtls/gcm.h>
#include <mbedtls/pkcs5.h>

#include <stdexcept>

namespace vault {
namespace {

constexpr size_t kNonceSize = 12;
constexpr size_t kTagSize = 16;
constexpr size_t kHeaderSize = kNonceSize + kTagSize;

template <typename Context, void (*kInit)(Context*), void (*kFree)(Context*)>
struct Scoped : Context {
  Scoped() { kInit(this); }
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { kFree(this); }
};
using Entropy =
    Scoped<mbedtls_entropy_context, mbedtls_entropy_init, mbedtls_entropy_free>;
using Gcm = Scoped<mbedtls_gcm_context, mbedtls_gcm_init, mbedtls_gcm_free>;
using Digest = Scoped<mbedtls_md_context_t, mbedtls_md_init, mbedtls_md_free>;

void Require(int status) {
  if (status != 0)
    throw std::runtime_error("Mbed TLS failed with " + std::to_string(status));
}

const uint8_t* In(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

uint8_t* Out(std::string& text) {
  return reinterpret_cast<uint8_t*>(text.data());
}

void FillRandom(uint8_t* bytes, size_t size) {
  Entropy entropy;
  Require(mbedtls_entropy_func(&entropy, bytes, size));
}

void SetKey(Gcm* gcm, const Key& key) {
  Require(mbedtls_gcm_setkey(gcm, MBEDTLS_CIPHER_ID_AES, key.data(),
                             8 * sizeof key));
}

}  // namespace

std::optional<std::string> OpenWith(const Key& key, std::string_view sealed) {
  if (sealed.size() < kHeaderSize) return std::nullopt;
  Gcm gcm;
  SetKey(&gcm, key);
  std::string text(sealed.size() - kHeaderSize, '\0');
  const uint8_t* in = In(sealed);
  if (mbedtls_gcm_auth_decrypt(&gcm, text.size(), in, kNonceSize, nullptr, 0,
                               in + kNonceSize, kTagSize, in + kHeaderSize,
                               Out(text)) != 0) {
    return std::nullopt;
  }
  return text;
}

Keystore::Keystore() { FillRandom(key_.data(), key_.size()); }

std::string Keystore::Seal(std::string_view text) const {
  Gcm gcm;
  SetKey(&gcm, key_);
  std::string sealed(kHeaderSize + text.size(), '\0');
  uint8_t* out = Out(sealed);
  FillRandom(out, kNonceSize);
  Require(mbedtls_gcm_crypt_and_tag(
      &gcm, MBEDTLS_GCM_ENCRYPT, text.size(), out, kNonceSize, nullptr, 0,
      In(text), out + kHeaderSize, kTagSize, out + kNonceSize));
  return sealed;
}

std::string Keystore::Open(std::string_view sealed) const {
  if (auto text = OpenWith(key_, sealed)) return *text;
  throw std::invalid_argument("the message is not authentic");
}

std::string Keystore::Stretch(std::string_view password,
                              uint32_t rounds) const {
  constexpr uint32_t kHashSize = 32;
  Digest digest;
  Require(mbedtls_md_setup(&digest,
                           mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), 1));
  std::string hash(kHashSize, '\0');
  Require(mbedtls_pkcs5_pbkdf2_hmac(&digest, In(password), password.size(),
                                    key_.data(), key_.size(), rounds, kHashSize,
                                    Out(hash)));
  return hash;
}

}  // namespace vault

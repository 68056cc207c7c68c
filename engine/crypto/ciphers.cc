#include "engine/crypto/ciphers.h"

#include <openssl/aes.h>
#include <openssl/chacha.h>
#include <openssl/cipher.h>
#include <openssl/mem.h>
#include <openssl/poly1305.h>

namespace donky::crypto {
namespace {

using Room = std::span<uint8_t>;

constexpr size_t kMaxTagSize = 16;

constexpr struct {
  const char* name;
  const EVP_CIPHER* (*type)();
} kCiphers[] = {
    {"aes-128-cbc", EVP_aes_128_cbc},    {"aes-192-cbc", EVP_aes_192_cbc},
    {"aes-256-cbc", EVP_aes_256_cbc},    {"aes-128-cfb", EVP_aes_128_cfb128},
    {"aes-192-cfb", EVP_aes_192_cfb128}, {"aes-256-cfb", EVP_aes_256_cfb128},
    {"aes-128-ctr", EVP_aes_128_ctr},    {"aes-192-ctr", EVP_aes_192_ctr},
    {"aes-256-ctr", EVP_aes_256_ctr},    {"aes-128-ecb", EVP_aes_128_ecb},
    {"aes-192-ecb", EVP_aes_192_ecb},    {"aes-256-ecb", EVP_aes_256_ecb},
    {"aes-128-gcm", EVP_aes_128_gcm},    {"aes-192-gcm", EVP_aes_192_gcm},
    {"aes-256-gcm", EVP_aes_256_gcm},    {"aes-128-ofb", EVP_aes_128_ofb},
    {"aes-192-ofb", EVP_aes_192_ofb},    {"aes-256-ofb", EVP_aes_256_ofb},
    {"des-ede-cbc", EVP_des_ede_cbc},    {"des-ede-ecb", EVP_des_ede},
    {"des-ede3-cbc", EVP_des_ede3_cbc},  {"des-ede3-ecb", EVP_des_ede3},
};

class EvpCipher final : public Cipher {
 public:
  bool Start(const EVP_CIPHER* type, Bytes key, Bytes iv, bool encrypt) {
    const LastingMemory lasting;
    EVP_CIPHER_CTX* state = state_.get();
    if (key.size() != EVP_CIPHER_key_length(type) ||
        !EVP_CipherInit_ex(state, type, nullptr, nullptr, nullptr, encrypt)) {
      return false;
    }
    const bool iv_fits =
        IsGcm() ? Control(EVP_CTRL_AEAD_SET_IVLEN, iv.size(), nullptr)
                : iv.size() == EVP_CIPHER_iv_length(type);
    return iv_fits && EVP_CipherInit_ex(state, nullptr, nullptr, key.data(),
                                        iv.data(), encrypt);
  }

  bool Authenticate(Bytes data) override {
    return IsGcm() &&
           EVP_CipherUpdateAAD(state_.get(), data.data(), data.size());
  }

  bool Update(Bytes data, Room* out) override {
    size_t size = 0;
    if (!EVP_CipherUpdate_ex(state_.get(), out->data(), &size, out->size(),
                             data.data(), data.size())) {
      return false;
    }
    *out = out->subspan(size);
    return true;
  }

  bool Finish(Room tag, Room* out) override {
    const bool encrypting = EVP_CIPHER_CTX_encrypting(state_.get());
    if (IsGcm() && !encrypting &&
        !Control(EVP_CTRL_AEAD_SET_TAG, tag.size(), tag.data())) {
      return false;
    }
    size_t size = 0;
    if (!EVP_CipherFinal_ex2(state_.get(), out->data(), &size, out->size())) {
      return false;
    }
    *out = out->subspan(size);
    return !IsGcm() || !encrypting ||
           Control(EVP_CTRL_AEAD_GET_TAG, tag.size(), tag.data());
  }

  void SetPadding(bool padded) override {
    EVP_CIPHER_CTX_set_padding(state_.get(), padded);
  }

 private:
  bool IsGcm() {
    return EVP_CIPHER_CTX_mode(state_.get()) == EVP_CIPH_GCM_MODE;
  }

  bool Control(int command, size_t size, void* data) {
    return EVP_CIPHER_CTX_ctrl(state_.get(), command, static_cast<int>(size),
                               data) == 1;
  }

  bssl::ScopedEVP_CIPHER_CTX state_;
};

// RFC 8439. BoringSSL's own takes a whole message, and Node's takes pieces.
class ChaChaPoly final : public Cipher {
 public:
  static constexpr size_t kKeySize = 32;
  static constexpr size_t kNonceSize = 12;

  ChaChaPoly(Bytes key, Bytes nonce, bool encrypt) : encrypt_(encrypt) {
    std::ranges::copy(key, key_);
    std::ranges::copy(nonce, nonce_);
    uint8_t mac_key[32] = {};
    CRYPTO_chacha_20(mac_key, mac_key, sizeof mac_key, key_, nonce_, 0);
    CRYPTO_poly1305_init(&mac_, mac_key);
  }

  bool Authenticate(Bytes data) override {
    if (text_size_ != 0) return false;
    Mac(data);
    extra_size_ += data.size();
    return true;
  }

  bool Update(Bytes data, Room* out) override {
    if (out->size() < data.size() || text_size_ + data.size() > kMaxTextSize) {
      return false;
    }
    if (text_size_ == 0) Pad(extra_size_);
    if (!encrypt_) Mac(data);
    Crypt(data, out->data());
    if (encrypt_) Mac(out->first(data.size()));
    *out = out->subspan(data.size());
    return true;
  }

  bool Finish(Room tag, Room* /*out*/) override {
    Pad(text_size_ == 0 ? extra_size_ : text_size_);
    const uint64_t sizes[] = {extra_size_, text_size_};
    Mac({reinterpret_cast<const uint8_t*>(sizes), sizeof sizes});
    uint8_t right[kMaxTagSize];
    CRYPTO_poly1305_finish(&mac_, right);
    if (encrypt_) std::copy_n(right, tag.size(), tag.begin());
    return !tag.empty() && CRYPTO_memcmp(right, tag.data(), tag.size()) == 0;
  }

 private:
  static constexpr size_t kBlockSize = 64;
  static constexpr uint64_t kMaxTextSize = uint64_t{UINT32_MAX} * kBlockSize;

  void Mac(Bytes data) {
    CRYPTO_poly1305_update(&mac_, data.data(), data.size());
  }

  void Pad(uint64_t size) {
    const uint8_t zeros[16] = {};
    Mac({zeros, -size % sizeof zeros});
  }

  uint32_t Counter() const {
    return static_cast<uint32_t>(1 + (text_size_ / kBlockSize));
  }

  void Crypt(Bytes data, uint8_t* out) {
    uint8_t block[kBlockSize] = {};
    CRYPTO_chacha_20(block, block, sizeof block, key_, nonce_, Counter());
    for (; !data.empty() && text_size_ % kBlockSize != 0; ++text_size_) {
      *out++ = data.front() ^ block[text_size_ % kBlockSize];
      data = data.subspan(1);
    }
    CRYPTO_chacha_20(out, data.data(), data.size(), key_, nonce_, Counter());
    text_size_ += data.size();
  }

  bool encrypt_;
  uint8_t key_[kKeySize];
  uint8_t nonce_[kNonceSize];
  poly1305_state mac_;
  uint64_t extra_size_ = 0;
  uint64_t text_size_ = 0;
};

Value Count(size_t size) {
  return v8::Number::New(v8::Isolate::GetCurrent(), static_cast<double>(size));
}

}  // namespace

MaybeValue NewCipher(Name name, Parameter key, Parameter iv, bool encrypt) {
  if (name == "chacha20-poly1305" && key.size() == ChaChaPoly::kKeySize &&
      iv.size() == ChaChaPoly::kNonceSize) {
    return State::Wrap(std::make_unique<ChaChaPoly>(key, iv, encrypt));
  }
  const auto* found = name.In(kCiphers);
  auto cipher = std::make_unique<EvpCipher>();
  if (found == nullptr || !cipher->Start(found->type(), key, iv, encrypt)) {
    return Text("INVALID_PARAMETERS");
  }
  return State::Wrap(std::move(cipher));
}

Value UpdateCipher(Cipher* cipher, bool padded, Data data,
                   std::optional<Data> out) {
  if (!std::exchange(cipher->usable, false)) return Text("INVALID_STATE");
  cipher->SetPadding(padded);
  const Room room = out.value_or(Data{});
  Room left = room;
  cipher->usable = ForEachSlice(Bytes(data), [&](Bytes slice) {
    return out ? cipher->Update(slice, &left) : cipher->Authenticate(slice);
  });
  return cipher->usable ? Count(room.size() - left.size()) : Failure();
}

Value FinishCipher(Cipher* cipher, bool padded, Data tag, Data out) {
  if (!std::exchange(cipher->usable, false)) return Text("INVALID_STATE");
  if (tag.size() > kMaxTagSize) return Text("TAG_TOO_LARGE");
  cipher->SetPadding(padded);
  Room left = out;
  return cipher->Finish(tag, &left) ? Count(out.size() - left.size())
                                    : Failure();
}

Value WrapKey(Parameter key, Parameter iv, bool encrypt, Parameter data) {
  constexpr size_t kIvSize = 8;
  // Each eight bytes take six encryptions, in one call.
  if (data.size() > kSliceSize) return Text("TOO_LARGE");
  AES_KEY schedule;
  const auto expand = encrypt ? AES_set_encrypt_key : AES_set_decrypt_key;
  if (iv.size() != kIvSize ||
      expand(key.data(), static_cast<unsigned>(8 * key.size()), &schedule)) {
    return Text("INVALID_PARAMETERS");
  }
  const auto transform = encrypt ? AES_wrap_key : AES_unwrap_key;
  return Written([&](CBB* out) {
    uint8_t* room = nullptr;
    if (!CBB_reserve(out, &room, data.size() + kIvSize)) return false;
    const int size =
        transform(&schedule, iv.data(), room, data.data(), data.size());
    return size >= 0 && CBB_did_write(out, static_cast<size_t>(size));
  });
}

}  // namespace donky::crypto

#include "engine/crypto/public-key.h"

#include <openssl/ecdsa.h>
#include <openssl/mem.h>
#include <openssl/rsa.h>

#include "engine/crypto/keys.h"

namespace donky::crypto {
namespace {

using Context = bssl::UniquePtr<EVP_PKEY_CTX>;

// The bytes that `write` puts in a buffer, whose size it is given and changes.
template <typename Write>
Value Output(Write write) {
  uint8_t bytes[OPENSSL_RSA_MAX_MODULUS_BITS / 8];
  size_t size = sizeof bytes;
  if (!write(bytes, &size)) return Failure();
  return NewBytes({bytes, size});
}

Value Verdict(int valid) {
  return v8::Boolean::New(v8::Isolate::GetCurrent(), valid == 1);
}

Value SignEd25519(EVP_PKEY* key, Bytes data, std::optional<Bytes> signature) {
  bssl::ScopedEVP_MD_CTX context;
  const auto start = signature ? EVP_DigestVerifyInit : EVP_DigestSignInit;
  if (!start(context.get(), nullptr, nullptr, nullptr, key)) return Failure();
  if (signature) {
    return Verdict(EVP_DigestVerify(context.get(), signature->data(),
                                    signature->size(), data.data(),
                                    data.size()));
  }
  return Output([&](uint8_t* out, size_t* size) {
    return EVP_DigestSign(context.get(), out, size, data.data(), data.size());
  });
}

Value SignP1363(EVP_PKEY* key, Bytes hash, std::optional<Bytes> signature) {
  const EC_KEY* ec = EVP_PKEY_get0_EC_KEY(key);
  if (ec == nullptr) return Failure();
  if (signature) {
    return Verdict(ECDSA_verify_p1363(
        hash.data(), hash.size(), signature->data(), signature->size(), ec));
  }
  return Output([&](uint8_t* out, size_t* size) {
    return ECDSA_sign_p1363(hash.data(), hash.size(), out, size, *size, ec);
  });
}

bool UseOaep(EVP_PKEY_CTX* context, const EVP_MD* digest, Bytes label) {
  if (!EVP_PKEY_CTX_set_rsa_oaep_md(context, digest)) return false;
  if (label.empty()) return true;
  // The context takes the copy.
  void* copy = OPENSSL_memdup(label.data(), label.size());
  return EVP_PKEY_CTX_set0_rsa_oaep_label(context, static_cast<uint8_t*>(copy),
                                          label.size());
}

}  // namespace

Value Sign(Parameter der, Name scheme, std::optional<Digest> digest,
           int32_t salt_size, Data data, std::optional<Parameter> signature) {
  const Key key = KeyOf(der);
  if (!key) return Failure();
  if (!signature && !EVP_PKEY_has_private(key.get())) {
    return Text("NOT_A_PRIVATE_KEY");
  }
  if (!digest) {
    if (EVP_PKEY_id(key.get()) != EVP_PKEY_ED25519) return Text("UNKNOWN_HASH");
    return SignEd25519(key.get(), data, signature);
  }
  if (data.size() != EVP_MD_size(digest->type)) return Text("INVALID_LENGTH");
  if (scheme == "p1363") return SignP1363(key.get(), data, signature);

  const Context owner(EVP_PKEY_CTX_new(key.get(), nullptr));
  EVP_PKEY_CTX* context = owner.get();
  const auto start = signature ? EVP_PKEY_verify_init : EVP_PKEY_sign_init;
  if (context == nullptr || !start(context) ||
      (scheme == "pss" &&
       !(EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) &&
         EVP_PKEY_CTX_set_rsa_pss_saltlen(context, salt_size)))) {
    return Failure();
  }
  // ECDSA needs only the hash, and BoringSSL would refuse those it lacks.
  if (EVP_PKEY_id(key.get()) == EVP_PKEY_RSA &&
      !EVP_PKEY_CTX_set_signature_md(context, digest->type)) {
    return Failure();
  }
  if (signature) {
    return Verdict(EVP_PKEY_verify(context, signature->data(),
                                   signature->size(), data.data(),
                                   data.size()));
  }
  return Output([&](uint8_t* out, size_t* size) {
    return EVP_PKEY_sign(context, out, size, data.data(), data.size());
  });
}

Value ApplyRsa(Parameter der, Name operation, int32_t padding, Digest digest,
               Parameter label, Parameter data) {
  const Key key = KeyOf(der);
  RSA* rsa = key ? EVP_PKEY_get0_RSA(key.get()) : nullptr;
  if (rsa == nullptr) return Failure();
  const bool encrypt = operation == "publicEncrypt";
  if (!encrypt && operation != "privateDecrypt") {
    const auto apply =
        operation == "privateEncrypt" ? RSA_sign_raw : RSA_verify_raw;
    return Output([&](uint8_t* out, size_t* size) {
      return apply(rsa, size, out, *size, data.data(), data.size(), padding);
    });
  }
  const Context owner(EVP_PKEY_CTX_new(key.get(), nullptr));
  EVP_PKEY_CTX* context = owner.get();
  const auto start = encrypt ? EVP_PKEY_encrypt_init : EVP_PKEY_decrypt_init;
  if (!start(context) || !EVP_PKEY_CTX_set_rsa_padding(context, padding) ||
      (padding == RSA_PKCS1_OAEP_PADDING &&
       !UseOaep(context, digest.type, label))) {
    return Failure();
  }
  const auto apply = encrypt ? EVP_PKEY_encrypt : EVP_PKEY_decrypt;
  return Output([&](uint8_t* out, size_t* size) {
    return apply(context, out, size, data.data(), data.size());
  });
}

Value Agree(Parameter own, Parameter peer) {
  const Key key = KeyOf(own);
  const Key other = KeyOf(peer);
  if (!key || !other) return Failure();
  const Context context(EVP_PKEY_CTX_new(key.get(), nullptr));
  return Output([&](uint8_t* out, size_t* size) {
    return context && EVP_PKEY_derive_init(context.get()) &&
           EVP_PKEY_derive_set_peer(context.get(), other.get()) &&
           EVP_PKEY_derive(context.get(), out, size);
  });
}

}  // namespace donky::crypto

// BoringSSL's own files include this first.
#ifndef DONKY_ENGINE_CRYPTO_BORINGSSL_CONFIG_H_
#define DONKY_ENGINE_CRYPTO_BORINGSSL_CONFIG_H_

#include <openssl/digest.h>

// It sizes HMAC's local arrays, which must hold a block of SHA3-224.
#undef EVP_MAX_MD_BLOCK_SIZE
#define EVP_MAX_MD_BLOCK_SIZE 144

#endif  // DONKY_ENGINE_CRYPTO_BORINGSSL_CONFIG_H_

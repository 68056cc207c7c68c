#include "js-bench/native/work.h"

#include <mbedtls/aes.h>
#include <mbedtls/chacha20.h>
#include <mbedtls/gcm.h>
#include <mbedtls/poly1305.h>
#include <mbedtls/sha256.h>
#include <mbedtls/sha512.h>

namespace {

struct Keys {
  Keys() {
    mbedtls_aes_init(&aes);
    mbedtls_aes_setkey_enc(&aes, bytes, 256);
    mbedtls_gcm_init(&gcm);
    mbedtls_gcm_setkey(&gcm, MBEDTLS_CIPHER_ID_AES, bytes, 256);
  }

  uint8_t bytes[32] = {1};
  mbedtls_aes_context aes{};
  mbedtls_gcm_context gcm{};
};

}  // namespace

int Work(uint32_t entry, uint8_t* block) {
  static Keys keys;
  uint8_t nonce[16] = {};
  uint8_t tag[16];
  switch (entry) {
    case 0:
      return 0;
    case 1:
      return mbedtls_aes_crypt_cbc(&keys.aes, MBEDTLS_AES_ENCRYPT, kBlockSize,
                                   nonce, block, block);
    case 2:
      return mbedtls_gcm_crypt_and_tag(&keys.gcm, MBEDTLS_GCM_ENCRYPT,
                                       kBlockSize, nonce, 12, nullptr, 0, block,
                                       block, sizeof tag, tag);
    case 3:
      return mbedtls_chacha20_crypt(keys.bytes, nonce, 0, kBlockSize, block,
                                    block);
    case 4:
      return mbedtls_poly1305_mac(keys.bytes, block, kBlockSize, block);
    case 5:
      return mbedtls_sha256_ret(block, kBlockSize, block, 0);
    default:
      return mbedtls_sha512_ret(block, kBlockSize, block, 0);
  }
}

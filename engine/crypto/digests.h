// The hash functions, by the names that Node gives them.
#ifndef DONKY_ENGINE_CRYPTO_DIGESTS_H_
#define DONKY_ENGINE_CRYPTO_DIGESTS_H_

#include <openssl/digest.h>

#include "engine/crypto/arguments.h"

namespace donky::crypto {

// Null if there is none. SHAKE has its default length.
const EVP_MD* DigestNamed(const Name& name);

// As an argument, it is a name. SHAKE is not one, since it has no fixed length.
struct Digest {
  const EVP_MD* type = nullptr;
};
bool Is(Value value, Digest* out);

bool IsShake(const EVP_MD* type);

// Fills `out`, and leaves `state` as it was.
void FinishShake(const EVP_MD_CTX* state, std::span<uint8_t> out);

}  // namespace donky::crypto

#endif  // DONKY_ENGINE_CRYPTO_DIGESTS_H_

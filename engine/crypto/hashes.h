// Hashes, HMAC and key derivation. runtime/types/crypto.d.ts describes each.
#ifndef DONKY_ENGINE_CRYPTO_HASHES_H_
#define DONKY_ENGINE_CRYPTO_HASHES_H_

#include <openssl/hmac.h>

#include "engine/crypto/digests.h"

namespace donky::crypto {

// Neither a digest nor an HMAC allocates, so either can be copied as it is.
struct Hasher {
  HMAC_CTX hmac;
  // If not, only `hmac.md_ctx` is in use.
  bool keyed;
};

struct Hash : State {
  static constexpr Kind kKind = Kind::kHash;

  explicit Hash(const Hasher& start) : State(kKind), hasher(start) {}

  Hasher hasher;
};

Value HashOnce(Name name, std::optional<Parameter> key, Data data, Data out);
MaybeValue NewHash(Name name, std::optional<Parameter> key);
MaybeValue CopyHash(Hash* hash);
void UpdateHash(Hash* hash, Data data);
Value FinishHash(Hash* hash, Data out);

Value Hkdf(Digest digest, Parameter key, Parameter salt, Parameter info,
           Data out);
Value Pbkdf2(Digest digest, Parameter password, Parameter salt,
             uint32_t iterations, Data out);
Value Scrypt(Parameter password, Parameter salt, uint32_t cost,
             uint32_t block_size, uint32_t parallelism, Data out);

bool AreEqual(Data first, Data second);

}  // namespace donky::crypto

#endif  // DONKY_ENGINE_CRYPTO_HASHES_H_

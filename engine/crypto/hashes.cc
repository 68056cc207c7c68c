#include "engine/crypto/hashes.h"

#include <openssl/evp.h>
#include <openssl/hkdf.h>
#include <openssl/mem.h>

#include "allocators/budget.h"

namespace donky::crypto {
namespace {

bool Start(Hasher* hasher, const Name& name, std::optional<Parameter> key) {
  const EVP_MD* type = DigestNamed(name);
  if (type == nullptr || (key && IsShake(type))) return false;
  HMAC_CTX_init(&hasher->hmac);
  hasher->keyed = key.has_value();
  return key ? HMAC_Init_ex(&hasher->hmac, key->data(), key->size(), type,
                            nullptr)
             : EVP_DigestInit_ex(&hasher->hmac.md_ctx, type, nullptr);
}

void Update(Hasher* hasher, Bytes data) {
  ForEachSlice(data, [hasher](Bytes slice) {
    return hasher->keyed
               ? HMAC_Update(&hasher->hmac, slice.data(), slice.size())
               : EVP_DigestUpdate(&hasher->hmac.md_ctx, slice.data(),
                                  slice.size());
  });
}

Value Finish(Hasher* hasher, std::span<uint8_t> out) {
  EVP_MD_CTX* state = &hasher->hmac.md_ctx;
  if (IsShake(EVP_MD_CTX_get0_md(state))) {
    FinishShake(state, out);
    return Undefined();
  }
  if (out.size() != EVP_MD_CTX_size(state)) return Text("INVALID_LENGTH");
  return UndefinedIf(hasher->keyed
                         ? HMAC_Final(&hasher->hmac, out.data(), nullptr)
                         : EVP_DigestFinal_ex(state, out.data(), nullptr));
}

const char* CharactersOf(Bytes bytes) {
  return reinterpret_cast<const char*>(bytes.data());
}

bool FindRoomFor(size_t size) {
  if (HasRoomFor(size)) return true;
  v8::Isolate::GetCurrent()->LowMemoryNotification();
  return HasRoomFor(size);
}

}  // namespace

Value HashOnce(Name name, std::optional<Parameter> key, Data data, Data out) {
  Hasher hasher;
  if (!Start(&hasher, name, key)) return Text("UNKNOWN_HASH");
  Update(&hasher, data);
  return Finish(&hasher, out);
}

MaybeValue NewHash(Name name, std::optional<Parameter> key) {
  Hasher hasher;
  if (!Start(&hasher, name, key)) return Text("UNKNOWN_HASH");
  return State::Wrap(std::make_unique<Hash>(hasher));
}

MaybeValue CopyHash(Hash* hash) {
  return State::Wrap(std::make_unique<Hash>(hash->hasher));
}

void UpdateHash(Hash* hash, Data data) { Update(&hash->hasher, data); }

Value FinishHash(Hash* hash, Data out) {
  Hasher copy = hash->hasher;
  return Finish(&copy, out);
}

Value Hkdf(Digest digest, Parameter key, Parameter salt, Parameter info,
           Data out) {
  return UndefinedIf(HKDF(out.data(), out.size(), digest.type, key.data(),
                          key.size(), salt.data(), salt.size(), info.data(),
                          info.size()));
}

Value Pbkdf2(Digest digest, Parameter password, Parameter salt,
             uint32_t iterations, Data out) {
  return UndefinedIf(PKCS5_PBKDF2_HMAC(CharactersOf(password), password.size(),
                                       salt.data(), salt.size(), iterations,
                                       digest.type, out.size(), out.data()));
}

Value Scrypt(Parameter password, Parameter salt, uint32_t cost,
             uint32_t block_size, uint32_t parallelism, Data out) {
  // The blocks for all its lanes are hashed in one piece, as a salt.
  const double lane = 128.0 * block_size;
  if (parallelism == 0 || lane * parallelism > kMaxParameterSize) {
    return Text("INVALID_PARAMETERS");
  }
  const auto size = static_cast<size_t>(lane * (1.0 + cost + parallelism));
  if (!FindRoomFor(size)) return Text("OUT_OF_MEMORY");
  return UndefinedIf(EVP_PBE_scrypt(
      CharactersOf(password), password.size(), salt.data(), salt.size(), cost,
      block_size, parallelism, SIZE_MAX, out.data(), out.size()));
}

bool AreEqual(Data first, Data second) {
  if (first.size() != second.size()) return false;
  int difference = 0;
  ForEachSlice(Bytes(first), [&](Bytes slice) {
    const uint8_t* other = second.data() + (slice.data() - first.data());
    difference |= CRYPTO_memcmp(slice.data(), other, slice.size());
    return true;
  });
  return difference == 0;
}

}  // namespace donky::crypto

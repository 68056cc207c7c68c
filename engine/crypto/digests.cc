// BoringSSL has RIPEMD-160 and Keccak, but not as an EVP_MD, which HMAC, the
// key derivations and the signatures take. This file makes those.
#include "engine/crypto/digests.h"

#include <openssl/nid.h>
#include <openssl/ripemd.h>

#include <cstring>

#include "crypto/fipsmodule/digest/internal.h"
#include "crypto/fipsmodule/keccak/internal.h"

namespace donky::crypto {
namespace {

RIPEMD160_CTX* RipemdOf(EVP_MD_CTX* state) {
  return reinterpret_cast<RIPEMD160_CTX*>(state->md_data);
}

constexpr EVP_MD kRipemd160 = {
    .type = NID_ripemd160,
    .md_size = RIPEMD160_DIGEST_LENGTH,
    .init = [](EVP_MD_CTX* state) { RIPEMD160_Init(RipemdOf(state)); },
    .update =
        [](EVP_MD_CTX* state, const void* data, size_t size) {
          RIPEMD160_Update(RipemdOf(state), data, size);
        },
    .final = [](EVP_MD_CTX* state,
                uint8_t* out) { RIPEMD160_Final(out, RipemdOf(state)); },
    .block_size = RIPEMD160_CBLOCK,
    .ctx_size = sizeof(RIPEMD160_CTX)};

// The part of Keccak's state that changes. The whole is too large for md_data.
struct Sponge {
  uint64_t lanes[25];
  size_t offset;
};
static_assert(sizeof(Sponge) <= EVP_MAX_MD_DATA_SIZE);

bssl::BORINGSSL_keccak_st KeccakOf(const EVP_MD_CTX* state) {
  const auto* sponge = reinterpret_cast<const Sponge*>(state->md_data);
  bssl::BORINGSSL_keccak_st keccak{
      // With the rate given, this chooses only the padding.
      .config = IsShake(state->digest) ? bssl::boringssl_shake256
                                       : bssl::boringssl_sha3_256,
      .phase = bssl::boringssl_keccak_phase_absorb,
      .rate_bytes = state->digest->block_size,
      .absorb_offset = sponge->offset};
  memcpy(keccak.state, sponge->lanes, sizeof sponge->lanes);
  return keccak;
}

void Absorb(EVP_MD_CTX* state, const void* data, size_t size) {
  bssl::BORINGSSL_keccak_st keccak = KeccakOf(state);
  BORINGSSL_keccak_absorb(&keccak, static_cast<const uint8_t*>(data), size);
  auto* sponge = reinterpret_cast<Sponge*>(state->md_data);
  memcpy(sponge->lanes, keccak.state, sizeof sponge->lanes);
  sponge->offset = keccak.absorb_offset;
}

void Squeeze(EVP_MD_CTX* state, uint8_t* out) {
  bssl::BORINGSSL_keccak_st keccak = KeccakOf(state);
  BORINGSSL_keccak_squeeze(&keccak, out, state->digest->md_size);
}

template <unsigned kBits, uint32_t kFlags = 0>
const EVP_MD* Keccak() {
  static constexpr EVP_MD kType = {
      .type = NID_undef,
      .md_size = kBits / 8,
      .flags = kFlags,
      .init =
          [](EVP_MD_CTX* state) { memset(state->md_data, 0, sizeof(Sponge)); },
      .update = Absorb,
      .final = Squeeze,
      .block_size = 200 - (kBits / 4),
      .ctx_size = sizeof(Sponge)};
  return &kType;
}

constexpr struct {
  const char* name;
  const EVP_MD* (*type)();
} kDigests[] = {
    {"sha256", EVP_sha256},
    {"sha1", EVP_sha1},
    {"md5", EVP_md5},
    {"sha512", EVP_sha512},
    {"sha384", EVP_sha384},
    {"sha224", EVP_sha224},
    {"sha512-256", EVP_sha512_256},
    {"ripemd160", [] { return &kRipemd160; }},
    {"sha3-224", Keccak<224>},
    {"sha3-256", Keccak<256>},
    {"sha3-384", Keccak<384>},
    {"sha3-512", Keccak<512>},
    {"shake128", Keccak<128, EVP_MD_FLAG_XOF>},
    {"shake256", Keccak<256, EVP_MD_FLAG_XOF>},
};

}  // namespace

const EVP_MD* DigestNamed(const Name& name) {
  const auto* found = name.In(kDigests);
  return found == nullptr ? nullptr : found->type();
}

bool Is(Value value, Digest* out) {
  Name name;
  if (!Is(value, &name)) return false;
  out->type = DigestNamed(name);
  return out->type != nullptr && !IsShake(out->type);
}

bool IsShake(const EVP_MD* type) {
  return (type->flags & EVP_MD_FLAG_XOF) != 0;
}

void FinishShake(const EVP_MD_CTX* state, std::span<uint8_t> out) {
  bssl::BORINGSSL_keccak_st keccak = KeccakOf(state);
  ForEachSlice(out, [&keccak](std::span<uint8_t> slice) {
    BORINGSSL_keccak_squeeze(&keccak, slice.data(), slice.size());
    return true;
  });
}

}  // namespace donky::crypto

#include "engine/crypto/numbers.h"

#include <openssl/dh.h>
#include <openssl/rsa.h>

namespace donky::crypto {
namespace {

using Number = bssl::UniquePtr<BIGNUM>;

constexpr struct {
  const char* name;
  BIGNUM* (*prime)(BIGNUM*);
} kGroups[] = {
    {"modp5", BN_get_rfc3526_prime_1536},
    {"modp14", BN_get_rfc3526_prime_2048},
    {"modp15", BN_get_rfc3526_prime_3072},
    {"modp16", BN_get_rfc3526_prime_4096},
    {"modp17", BN_get_rfc3526_prime_6144},
    {"modp18", BN_get_rfc3526_prime_8192},
};

}  // namespace

Value IsPrime(Parameter candidate, int32_t checks) {
  const Number number = NumberOf(candidate);
  int prime = 0;
  // The candidate may have been made to pass the few that generation needs.
  if (!number ||
      !BN_primality_test(&prime, number.get(),
                         std::max(checks, BN_prime_checks_for_validation),
                         nullptr, 1, nullptr)) {
    return Failure();
  }
  return v8::Boolean::New(v8::Isolate::GetCurrent(), prime == 1);
}

Value GeneratePrime(int32_t bits) {
  if (bits > OPENSSL_RSA_MAX_MODULUS_BITS) return Text("BIGNUM_TOO_LONG");
  const Number prime(BN_new());
  if (!BN_generate_prime_ex(prime.get(), bits, 0, nullptr, nullptr, nullptr)) {
    return Failure();
  }
  return BytesOfNumber(prime.get());
}

Value GroupPrime(Name group) {
  const auto* found = group.In(kGroups);
  if (found == nullptr) return Text("UNKNOWN_GROUP");
  return BytesOfNumber(Number(found->prime(nullptr)).get());
}

Value ModPow(Parameter base, Parameter exponent, Parameter modulus) {
  const Number a = NumberOf(base);
  const Number p = NumberOf(exponent);
  const Number m = NumberOf(modulus);
  const Number result(BN_new());
  const bssl::UniquePtr<BN_CTX> scratch(BN_CTX_new());
  if (!a || !p || !m ||
      !BN_mod_exp_mont_consttime(result.get(), a.get(), p.get(), m.get(),
                                 scratch.get(), nullptr)) {
    return Failure();
  }
  return Written([&](CBB* out) {
    return BN_bn2cbb_padded(out, BN_num_bytes(m.get()), result.get());
  });
}

}  // namespace donky::crypto

// Primes and classic Diffie-Hellman. Numbers are unsigned, big-endian bytes.
// runtime/types/crypto.d.ts describes each function.
#ifndef DONKY_ENGINE_CRYPTO_NUMBERS_H_
#define DONKY_ENGINE_CRYPTO_NUMBERS_H_

#include "engine/crypto/arguments.h"

namespace donky::crypto {

Value IsPrime(Parameter candidate, int32_t checks);
Value GeneratePrime(int32_t bits);
Value GroupPrime(Name group);
Value ModPow(Parameter base, Parameter exponent, Parameter modulus);

}  // namespace donky::crypto

#endif  // DONKY_ENGINE_CRYPTO_NUMBERS_H_

// Public and private keys. runtime/types/crypto.d.ts describes each function.
//
// Between calls, a key is only its DER: PKCS #8 if it is private, and otherwise
// a SubjectPublicKeyInfo. So no object of BoringSSL's outlives a stop.
#ifndef DONKY_ENGINE_CRYPTO_KEYS_H_
#define DONKY_ENGINE_CRYPTO_KEYS_H_

#include <openssl/evp.h>

#include "engine/crypto/arguments.h"

namespace donky::crypto {

using Key = bssl::UniquePtr<EVP_PKEY>;

// Null if `der` is not a key.
Key KeyOf(Bytes der);

Value ReadKey(Name format, Parameter der);
Value WriteKey(Name format, Parameter der);
Value KeyParts(Parameter der);
using Part = std::optional<Parameter>;
Value KeyFromParts(Name kind, bool is_private, Parameter first, Part e, Part d,
                   Part p, Part q, Part dp, Part dq, Part qi);
Value GenerateKey(Name kind, uint32_t bits, Parameter exponent);

}  // namespace donky::crypto

#endif  // DONKY_ENGINE_CRYPTO_KEYS_H_

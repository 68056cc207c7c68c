// What keys do. runtime/types/crypto.d.ts describes each function.
#ifndef DONKY_ENGINE_CRYPTO_PUBLIC_KEY_H_
#define DONKY_ENGINE_CRYPTO_PUBLIC_KEY_H_

#include "engine/crypto/digests.h"

namespace donky::crypto {

Value Sign(Parameter der, Name scheme, std::optional<Digest> digest,
           int32_t salt_size, Data data, std::optional<Parameter> signature);
Value ApplyRsa(Parameter der, Name operation, int32_t padding, Digest digest,
               Parameter label, Parameter data);
Value Agree(Parameter own, Parameter peer);

}  // namespace donky::crypto

#endif  // DONKY_ENGINE_CRYPTO_PUBLIC_KEY_H_

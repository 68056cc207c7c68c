#include "engine/crypto/keys.h"

#include <openssl/ec_key.h>
#include <openssl/rsa.h>

namespace donky::crypto {
namespace {

constexpr struct Kind {
  const char* name;
  const EVP_PKEY_ALG* (*algorithm)();
  int id;
  int curve;
} kKinds[] = {
    {"rsa", EVP_pkey_rsa, EVP_PKEY_RSA, NID_undef},
    {"P-224", EVP_pkey_ec_p224, EVP_PKEY_EC, NID_secp224r1},
    {"P-256", EVP_pkey_ec_p256, EVP_PKEY_EC, NID_X9_62_prime256v1},
    {"P-384", EVP_pkey_ec_p384, EVP_PKEY_EC, NID_secp384r1},
    {"P-521", EVP_pkey_ec_p521, EVP_PKEY_EC, NID_secp521r1},
    {"Ed25519", EVP_pkey_ed25519, EVP_PKEY_ED25519, NID_undef},
    {"X25519", EVP_pkey_x25519, EVP_PKEY_X25519, NID_undef},
};

// The largest RSA key takes under 10 KiB.
constexpr size_t kMaxKeySize = size_t{16} * 1024;

Key Parse(Bytes der, bool is_private) {
  const EVP_PKEY_ALG* algorithms[std::size(kKinds)];
  std::ranges::transform(kKinds, algorithms,
                         [](const Kind& kind) { return kind.algorithm(); });
  const auto parse = is_private ? EVP_PKEY_from_private_key_info
                                : EVP_PKEY_from_subject_public_key_info;
  return Key(parse(der.data(), der.size(), algorithms, std::size(algorithms)));
}

// PKCS #8 starts with its version.
bool IsPrivate(Bytes der) {
  CBS outer(der);
  CBS inner;
  return CBS_get_asn1(&outer, &inner, CBS_ASN1_SEQUENCE) &&
         CBS_peek_asn1_tag(&inner, CBS_ASN1_INTEGER);
}

Value DerOf(const Key& key) {
  if (!key) return Failure();
  return Written([&key](CBB* out) {
    return EVP_PKEY_has_private(key.get())
               ? EVP_marshal_private_key(out, key.get())
               : EVP_marshal_public_key(out, key.get());
  });
}

template <typename T>
Key Holding(T* owned, int (*set)(EVP_PKEY*, T*)) {
  const bssl::UniquePtr<T> held(owned);
  Key key(EVP_PKEY_new());
  if (!held || !set(key.get(), owned)) return nullptr;
  return key;
}

Key RsaFromParts(std::span<const Part> parts) {
  bssl::UniquePtr<BIGNUM> n[8];
  for (size_t i = 0; i < parts.size(); ++i) {
    n[i] = NumberOf(parts[i].value_or(Parameter{}));
    if (!n[i]) return nullptr;
  }
  return Holding(
      parts.size() == 2
          ? RSA_new_public_key(n[0].get(), n[1].get())
          : RSA_new_private_key(n[0].get(), n[1].get(), n[2].get(), n[3].get(),
                                n[4].get(), n[5].get(), n[6].get(), n[7].get()),
      EVP_PKEY_set1_RSA);
}

Key CurveKeyFromPart(const Kind& kind, bool is_private, Bytes part) {
  auto read =
      is_private ? EVP_PKEY_from_raw_private_key : EVP_PKEY_from_raw_public_key;
  if (kind.id == EVP_PKEY_EC) {
    const bool whole =
        !part.empty() && part.front() == POINT_CONVERSION_UNCOMPRESSED;
    read = whole ? EVP_PKEY_from_ec_uncompressed_point
                 : EVP_PKEY_from_ec_compressed_point;
    if (is_private) read = EVP_PKEY_from_ec_private_scalar;
  }
  return Key(read(kind.algorithm(), part.data(), part.size()));
}

Value CurvePart(const EVP_PKEY* key, bool is_private) {
  if (EVP_PKEY_id(key) == EVP_PKEY_EC) {
    return Written([&](CBB* out) {
      return is_private ? EVP_PKEY_marshal_ec_private_scalar(out, key)
                        : EVP_PKEY_marshal_ec_uncompressed_point(out, key);
    });
  }
  uint8_t bytes[32];
  size_t size = sizeof bytes;
  const auto get =
      is_private ? EVP_PKEY_get_raw_private_key : EVP_PKEY_get_raw_public_key;
  if (!get(key, bytes, &size)) return Failure();
  return NewBytes({bytes, size});
}

}  // namespace

// Checking and preparing a key can cost more than using it, so the last private
// key and the last public one are kept.
Key KeyOf(Bytes der) {
  struct Kept {
    std::vector<uint8_t> der;
    EVP_PKEY* key;
    uint32_t abandoned_count;
  };
  static Kept last[2];
  if (der.size() > kMaxKeySize) return nullptr;
  const bool is_private = IsPrivate(der);
  Kept& kept = last[is_private ? 1 : 0];
  if (kept.abandoned_count != AbandonedCount()) kept.key = nullptr;
  if (kept.key == nullptr || !std::ranges::equal(kept.der, der)) {
    Key key = Parse(der, is_private);
    if (!key) return nullptr;
    EVP_PKEY_free(kept.key);
    kept = {{der.begin(), der.end()}, key.release(), AbandonedCount()};
  }
  return bssl::UpRef(kept.key);
}

Value ReadKey(Name format, Parameter der) {
  if (der.size() > kMaxKeySize) return Text("TOO_LARGE");
  CBS in(der);
  Key key;
  if (format == "spki" || format == "pkcs8") {
    if (IsPrivate(der) != (format == "pkcs8")) return Text("DECODE_ERROR");
    key = KeyOf(der);
  } else if (format == "pkcs1-public") {
    key = Holding(RSA_parse_public_key(&in), EVP_PKEY_set1_RSA);
  } else if (format == "pkcs1") {
    key = Holding(RSA_parse_private_key(&in), EVP_PKEY_set1_RSA);
  } else if (format == "sec1") {
    key = Holding(EC_KEY_parse_private_key(&in, nullptr), EVP_PKEY_set1_EC_KEY);
  }
  return DerOf(key);
}

Value WriteKey(Name format, Parameter der) {
  const Key key = KeyOf(der);
  if (!key) return Failure();
  return Written([&](CBB* out) -> int {
    if (format == "spki") return EVP_marshal_public_key(out, key.get());
    if (format == "pkcs1-public") {
      return EVP_PKEY_marshal_rsa_public_key(out, key.get());
    }
    if (!EVP_PKEY_has_private(key.get())) return 0;
    if (format == "pkcs1") {
      return EVP_PKEY_marshal_rsa_private_key(out, key.get());
    }
    const EC_KEY* ec = EVP_PKEY_get0_EC_KEY(key.get());
    return format == "sec1" && ec != nullptr &&
           EC_KEY_marshal_private_key(out, ec, 0);
  });
}

Value KeyParts(Parameter der) {
  const Key key = KeyOf(der);
  if (!key) return Failure();
  const bool is_private = EVP_PKEY_has_private(key.get());
  const int id = EVP_PKEY_id(key.get());
  const int curve =
      id == EVP_PKEY_EC ? EVP_PKEY_get_ec_curve_nid(key.get()) : NID_undef;
  Value parts[9];
  size_t count = 0;
  for (const Kind& kind : kKinds) {
    if (kind.id == id && kind.curve == curve) parts[count++] = Text(kind.name);
  }
  if (id == EVP_PKEY_RSA) {
    for (const auto get :
         {RSA_get0_n, RSA_get0_e, RSA_get0_d, RSA_get0_p, RSA_get0_q,
          RSA_get0_dmp1, RSA_get0_dmq1, RSA_get0_iqmp}) {
      const BIGNUM* number = get(EVP_PKEY_get0_RSA(key.get()));
      if (number != nullptr) parts[count++] = BytesOfNumber(number);
    }
  } else {
    parts[count++] = CurvePart(key.get(), false);
    if (is_private) parts[count++] = CurvePart(key.get(), true);
  }
  return v8::Array::New(v8::Isolate::GetCurrent(), parts, count);
}

Value KeyFromParts(Name kind, bool is_private, Parameter first, Part e, Part d,
                   Part p, Part q, Part dp, Part dq, Part qi) {
  const Kind* found = kind.In(kKinds);
  if (found == nullptr) return Text("UNSUPPORTED_ALGORITHM");
  if (found->id != EVP_PKEY_RSA) {
    return DerOf(CurveKeyFromPart(*found, is_private, first));
  }
  const Part parts[] = {first, e, d, p, q, dp, dq, qi};
  return DerOf(RsaFromParts({parts, is_private ? std::size(parts) : 2}));
}

Value GenerateKey(Name kind, uint32_t bits, Parameter exponent) {
  const Kind* found = kind.In(kKinds);
  if (found == nullptr) return Text("UNSUPPORTED_ALGORITHM");
  if (found->id != EVP_PKEY_RSA) {
    return DerOf(Key(EVP_PKEY_generate_from_alg(found->algorithm())));
  }
  // BoringSSL would round it down.
  if (bits % 128 != 0 || bits > OPENSSL_RSA_MAX_MODULUS_BITS) {
    return Text("BAD_MODULUS_LENGTH");
  }
  bssl::UniquePtr<RSA> rsa(RSA_new());
  const bssl::UniquePtr<BIGNUM> e = NumberOf(exponent);
  if (!e || !RSA_generate_key_ex(rsa.get(), static_cast<int>(bits), e.get(),
                                 nullptr)) {
    return Failure();
  }
  return DerOf(Holding(rsa.release(), EVP_PKEY_set1_RSA));
}

}  // namespace donky::crypto

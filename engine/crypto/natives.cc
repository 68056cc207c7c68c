#include "engine/natives.h"

#include "engine/crypto/ciphers.h"
#include "engine/crypto/hashes.h"
#include "engine/crypto/keys.h"
#include "engine/crypto/numbers.h"
#include "engine/crypto/public-key.h"

namespace donky {
namespace crypto {
namespace {

void Fill(Data out) { FillRandom(out); }

constexpr NativeEntry kNatives[] = {
    {"fillRandom", Stoppable<Fill>},
    {"areEqual", Stoppable<AreEqual>},
    {"hash", Stoppable<HashOnce>},
    {"newHash", Native<NewHash>},
    {"copyHash", Native<CopyHash>},
    {"updateHash", Stoppable<UpdateHash>},
    {"finishHash", Stoppable<FinishHash>},
    {"hkdf", Stoppable<Hkdf>},
    {"pbkdf2", Stoppable<Pbkdf2>},
    {"scrypt", Stoppable<Scrypt>},
    {"newCipher", Native<NewCipher>},
    {"updateCipher", Stoppable<UpdateCipher>},
    {"finishCipher", Stoppable<FinishCipher>},
    {"wrapKey", Stoppable<WrapKey>},
    {"readKey", Stoppable<ReadKey>},
    {"writeKey", Stoppable<WriteKey>},
    {"keyParts", Stoppable<KeyParts>},
    {"keyFromParts", Stoppable<KeyFromParts>},
    {"generateKey", Stoppable<GenerateKey>},
    {"sign", Stoppable<Sign>},
    {"applyRsa", Stoppable<ApplyRsa>},
    {"agree", Stoppable<Agree>},
    {"isPrime", Stoppable<IsPrime>},
    {"generatePrime", Stoppable<GeneratePrime>},
    {"groupPrime", Stoppable<GroupPrime>},
    {"modPow", Stoppable<ModPow>},
};

}  // namespace
}  // namespace crypto

std::span<const NativeEntry> CryptoNatives() { return crypto::kNatives; }

}  // namespace donky

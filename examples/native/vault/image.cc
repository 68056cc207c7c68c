// Mbed TLS and its key, behind dcalls. The key is made here and never leaves.
#include "examples/native/vault/entries.h"
#include "examples/native/vault/keystore.h"

// NOLINTNEXTLINE(bugprone-exception-escape): the host hears that it crashed.
int main() {
  using vault::Keystore;
  static const Keystore keystore;
  donky::Serve(vault::kSeal, std::bind_front(&Keystore::Seal, &keystore));
  donky::Serve(vault::kOpen, std::bind_front(&Keystore::Open, &keystore));
  donky::Serve(vault::kStretch, std::bind_front(&Keystore::Stretch, &keystore));
  donky_serve(nullptr);
}

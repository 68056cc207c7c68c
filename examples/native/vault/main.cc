// Seals a message with a key that Mbed TLS keeps in a vault. Then the host
// tries to find that key by reading all of its own memory.
#include <chrono>
#include <future>
#include <iostream>

#include "examples/native/start.h"
#include "examples/native/vault/entries.h"
#include "examples/native/vault/keystore.h"
#include "examples/native/vault/stray-read.h"

namespace vault {
namespace {

using namespace std::chrono_literals;

constexpr char kText[] = "attack at dawn";

void Report(const char* when, const std::optional<std::string>& text) {
  std::cout << when << ", stray reads "
            << (text ? "found the key: " + *text : "found no key") << '\n';
}

void WithoutVault() {
  const Keystore keystore;
  const std::string sealed = keystore.Seal(kText);
  std::cout << "Opened: " << keystore.Open(sealed) << '\n';
  Report("Without a vault", OpenByStrayReads(sealed));
}

void OpenForgery(const donky::Sandbox& vault, std::string sealed) {
  sealed.back() ^= 1;
  try {
    std::cout << "Opened a forgery: " + kOpen(vault, sealed) << '\n';
  } catch (const std::invalid_argument& error) {
    std::cout << "Refused a forgery: " << error.what() << '\n';
  }
}

// Another thread makes a call that lasts until the vault is ended.
std::optional<std::string> ReadDuringCall(const donky::Sandbox& vault,
                                          const std::string& sealed) {
  auto call = std::async(std::launch::async,
                         [&] { kStretch(vault, "password", UINT32_MAX); });
  const auto lasts = [&] {
    return call.wait_for(100ms) == std::future_status::timeout;
  };
  // A single try could come before the call, or between two of its time slices.
  constexpr int kTries = 5;
  std::optional<std::string> text;
  for (int i = 0; i < kTries && !text && lasts(); ++i)
    text = OpenByStrayReads(sealed);
  if (!lasts()) call.get();
  donky_domain_end(vault.get(), DONKY_DISPOSED, "is no longer needed");
  return text;
}

void WithVault(const char* isolation) {
  const donky::Sandbox vault = Start("donky-vault-image", isolation);
  // The host keeps the right to call three entries, and gives up its control.
  for (const uint32_t entry : {kSeal.entry, kOpen.entry, kStretch.entry}) {
    donky::Check(donky_dcall_allow, vault.id(), entry, DONKY_HOST, true);
  }
  donky::Check(donky_domain_release, vault.id());

  const std::string sealed = kSeal(vault, kText);
  std::cout << "Opened: " + kOpen(vault, sealed) << '\n';
  OpenForgery(vault, sealed);
  Report("Between calls", OpenByStrayReads(sealed));
  Report("During a call", ReadDuringCall(vault, sealed));
}

}  // namespace
}  // namespace vault

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: donky-vault auto|keys|pages|spaces|none\n";
    return 2;
  }
  if (std::string_view(argv[1]) == "none") {
    vault::WithoutVault();
  } else {
    vault::WithVault(argv[1]);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "donky-vault: " << error.what() << '\n';
  return 1;
}

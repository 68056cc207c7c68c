#include "examples/native/vault/stray-read.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <sstream>
#include <system_error>
#include <vector>

#include "examples/native/vault/keystore.h"

namespace vault {
namespace {

struct Mapping {
  uintptr_t begin = 0;
  uintptr_t end = 0;
};

// All but the read-only ones. Those that are inaccessible are tried too.
std::vector<Mapping> Mappings() {
  std::vector<Mapping> mappings;
  std::ifstream maps("/proc/self/maps");
  if (!maps) throw std::system_error(errno, std::generic_category(), "maps");
  for (std::string line; std::getline(maps, line);) {
    Mapping mapping;
    char dash = 0;
    std::string rights;
    std::istringstream(line) >> std::hex >> mapping.begin >> dash >>
        mapping.end >> rights;
    if (!rights.starts_with("r-")) mappings.push_back(mapping);
  }
  return mappings;
}

// The kernel copies with this thread's rights, protection keys included. Where
// a load would fault, write() fails.
class Leak {
 public:
  static constexpr size_t kSize = 4096;

  Leak() {
    if (pipe(ends_) != 0)
      throw std::system_error(errno, std::generic_category(), "pipe");
  }
  Leak(const Leak&) = delete;
  Leak& operator=(const Leak&) = delete;
  ~Leak() {
    close(ends_[0]);
    close(ends_[1]);
  }

  // Appends one page, if it can be read.
  bool Append(uintptr_t address, std::string* bytes) const {
    std::array<char, kSize> page{};
    if (write(ends_[1], std::bit_cast<const void*>(address), kSize) != kSize ||
        read(ends_[0], page.data(), kSize) != kSize) {
      return false;
    }
    bytes->append(page.data(), kSize);
    return true;
  }

 private:
  int ends_[2] = {};
};

// Fewer than one random key in 10^10 has more zeros than this.
constexpr int kMaxZeros = 6;

}  // namespace

std::optional<std::string> OpenByStrayReads(std::string_view sealed) {
  const Leak leak;
  for (const auto [begin, end] : Mappings()) {
    std::string bytes;
    for (uintptr_t page = begin; page < end && leak.Append(page, &bytes);
         page += Leak::kSize) {
      size_t offset = 0;
      for (Key key; offset + key.size() <= bytes.size(); offset += 8) {
        memcpy(key.data(), &bytes[offset], key.size());
        if (std::ranges::count(key, 0) > kMaxZeros) continue;
        if (auto text = OpenWith(key, sealed)) return text;
      }
      bytes.erase(0, offset);
    }
  }
  return std::nullopt;
}

}  // namespace vault

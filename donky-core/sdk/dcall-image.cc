#include "donky-core/sdk/dcall-image.h"

#include <sstream>

namespace donky::typed {
namespace {

std::string Describe(int8_t small, uint64_t large, bool flag, float single,
                     double real, Kind kind) {
  std::ostringstream text;
  text << int{small} << ' ' << large << ' ' << flag << ' ' << single << ' '
       << real << ' ' << static_cast<int>(kind);
  return text.str();
}

Bytes Join(std::string_view first, int between, std::span<const uint8_t> second,
           const std::string& third) {
  Bytes joined(first.begin(), first.end());
  joined.push_back(static_cast<uint8_t>(between));
  joined.insert(joined.end(), second.begin(), second.end());
  joined.insert(joined.end(), third.begin(), third.end());
  return joined;
}

void Lie(uint32_t /*entry*/, donky_words* words) {
  const uint64_t size = words->word[0];
  memset(donky_bridge_data(), '\x1b', DONKY_BRIDGE_DATA_SIZE);
  *words = {{size, 0, 0, 0, size, words->word[1]}};
}

std::string LieToHost() {
  donky_words words{{8, 0, UINT64_MAX - 3, 0}};
  donky_call_host(kJoin.entry, &words);
  return Caught([&] { dcall::RethrowIfThrown(kHost.Connect(), words); });
}

std::string UseChild() {
  const Peer child{Check(donky_child_create, donky_id{0}, uint64_t{4} << 20)};
  return std::to_string(kAdd(child, 20, 22)) + "; " +
         Caught([&] { kThrowLong(child); }) + "; " +
         Caught([&] { kBounce(child, 0, "text"); }) + "; " +
         Caught([&] { kRead(child, 16); });
}

void Register() {
  Serve(kAdd, [](int a, int b) { return a + b; });
  Serve(kDescribe, Describe);
  Serve(kJoin, Join);
  Serve(kMakeText, [](size_t size) { return std::string(size, 'x'); });
  Serve(kThrow, Throw);
  Serve(kBounce, [](int depth, std::string_view text) {
    return (depth == 0 ? "" : kBounce(kHost, depth - 1, "h")) +
           std::string(text);
  });
  Serve(kCatch, [](Kind kind, const std::string& message) {
    return Caught([&] { kThrow(kHost, kind, message); });
  });
  donky_dcall_register(kLie.entry, Lie);
  Serve(kLieToHost, LieToHost);
  Serve(kSpin, [] {
    for (;;) asm volatile("");
  });
  Serve(kRead, [](uint64_t address) {
    return *std::bit_cast<volatile int*>(address);
  });
  Serve(kUseChild, UseChild);
  Serve(kThrowLong, [] { throw std::out_of_range(std::string(99, 'y')); });
}

}  // namespace
}  // namespace donky::typed

// NOLINTNEXTLINE(bugprone-exception-escape): the host hears that it crashed.
int main() {
  donky::typed::Register();
  donky_serve(nullptr);
}

// Stands for an engine that an attacker controls. It breaks the protocol in the
// way that the script names, in a synchronous call or in the background.
#include <bit>
#include <cstring>
#include <string_view>

#include "donky/guest.h"
#include "protocol/frame.h"

namespace {

using namespace std::string_view_literals;
using namespace donky::protocol;

constexpr std::string_view kFortyTwo = "\x06\0\x06\x54"sv;
constexpr std::string_view kNoArguments = "\x06\0\x11\0\0"sv;
constexpr std::string_view kGarbage = "\x06\0\x0b\x7f"sv;
constexpr double kNever = __builtin_inf();

Shared& Memory() { return *static_cast<Shared*>(donky_bridge_shared()); }

Frame Send(Frame frame, std::string_view message = {}) {
  if (frame.total == 0)
    frame.size = frame.total = static_cast<uint32_t>(message.size());
  std::ranges::copy(message, donky_bridge_data());
  auto words = std::bit_cast<donky_words>(frame);
  uint32_t entry = 0;
  donky_yield(&entry, &words);
  Unpack(words, &frame, donky_bridge_data());
  return frame;
}

void Post(Frame frame, std::string_view message) {
  frame.size = frame.total = static_cast<uint32_t>(message.size());
  uint32_t position = Memory().replies.written();
  Memory().replies.Write(&position, frame,
                         reinterpret_cast<const uint8_t*>(message.data()));
}

[[noreturn]] void Spin() {
  for (;;) asm volatile("");
}

Frame Misbehave(uint64_t call, std::string_view script) {
  const auto is = [&](const char* name) {
    return script.find(name) != script.npos;
  };
  const Frame done{
      .kind = kReturn, .flags = kDone, .call = call, .delay_ms = kNever};
  constexpr uint32_t kPiece = kDirectPieceSize;
  if (is("oversized"))
    return Send({.kind = kReturn, .size = kPiece + 1, .total = kPiece + 1});
  if (is("garbage")) return Send(done, kGarbage);
  if (is("vast"))
    return Send({.kind = kReturn, .size = kPiece, .total = UINT32_MAX});
  if (is("short")) return Send({.kind = kReturn, .size = 1, .total = kPiece});
  if (is("overread")) return Send({.kind = kMore});
  if (is("no result")) return Send(done);
  if (is("unknown kind")) return Send({.kind = 99, .call = call}, kNoArguments);
  if (is("unknown function"))
    return Send({.kind = kInvoke, .call = call, .argument = 63}, kNoArguments);
  if (is("ring position")) {
    // The writer's position is a ring's first field.
    const uint32_t written = 2 * Ring::kSize;
    memcpy(static_cast<void*>(&Memory().replies), &written, sizeof written);
  }
  if (is("invocation in the ring"))
    Post({.kind = kInvoke, .call = call}, kNoArguments);
  if (is("unclaimed")) Memory().turn = 0;
  if (is("borrowed")) Memory().turn = call + 1000;
  if (is("unclaimed") || is("borrowed")) Spin();
  if (is("endless turns")) {
    Post({.kind = kResult, .call = call}, kFortyTwo);
    donky_notify();
    for (;;) ++Memory().turn_count;
  }
  while (is("flood")) {
    Post({.kind = kResult, .call = call + 1}, kFortyTwo);
    donky_notify();
  }
  return Send(done, kFortyTwo);
}

void Serve(uint32_t /*entry*/, donky_words* words) {
  Frame frame;
  Unpack(*words, &frame, donky_bridge_data());
  for (;;) {
    uint8_t* piece = donky_bridge_data();
    uint32_t position = Memory().requests.read();
    if (frame.kind == kRun &&
        !Memory().requests.Read(&position, Memory().requests.written(), &frame,
                                piece)) {
      frame = Send({.kind = kReturn, .delay_ms = kNever});
      continue;
    }
    Memory().turn = frame.call;
    frame = Misbehave(frame.call, {reinterpret_cast<char*>(piece), frame.size});
  }
}

}  // namespace

int main() { donky_serve(Serve); }

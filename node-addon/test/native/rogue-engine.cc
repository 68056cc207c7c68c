// Stands for an engine that an attacker controls. It breaks the bridge protocol
// in the way that the script names.
#include <cstring>
#include <string_view>

#include "donky/guest.h"
#include "engine/protocol.h"

namespace {

using namespace std::string_view_literals;
namespace protocol = donky::protocol;

donky_words Put(std::string_view bytes) {
  memcpy(donky_bridge_data(), bytes.data(), bytes.size());
  return {{bytes.size()}};
}

void Call(uint32_t call, donky_words words) { donky_call_host(call, &words); }

void Serve(uint32_t /*request*/, donky_words* words) {
  const std::string_view script(reinterpret_cast<char*>(donky_bridge_data()),
                                words->word[0]);
  const auto is = [&](const char* name) {
    return script.find(name) != script.npos;
  };
  if (is("oversized")) {
    *words = {{DONKY_BRIDGE_DATA_SIZE + 1}};
    return;
  }
  if (is("garbage")) {
    *words = Put("\xff\x10I\0^\x7f"sv);
    return;
  }
  if (is("flood")) {
    for (;;) Call(protocol::kPush, {});
  }
  if (is("overread")) Call(protocol::kPull, {{1 << 20}});
  if (is("short")) Call(protocol::kPush, {});
  if (is("unknown call")) Call(99, Put("\xff\x10I\0A\0$\0\0"sv));
  if (is("unknown function")) {
    donky_words call = Put("\xff\x10I\0A\0$\0\0"sv);
    call.word[2] = 63;
    Call(protocol::kFunction, call);
  }
  *words = Put("\xff\x10I\0I\x54"sv);  // It returned 42.
}

}  // namespace

int main() { donky_serve(Serve); }

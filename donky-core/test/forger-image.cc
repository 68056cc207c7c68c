// An image whose every answer is forged. Its first call has a ForgerConfig in
// the bridge, and each call has a number of messages in word 0.
#include <cstring>
#include <optional>

#include "donky-core/guest/runtime.h"
#include "donky-core/test/forger.h"

namespace {

std::optional<donky::test::Forger> forger;
// A checkpoint takes many entries, and would seldom survive them all.
bool forges_entries = false;

void Serve(uint32_t /*entry*/, donky_words* words) {
  donky_bridge* bridge = donky::guest::Bridge();
  if (!forger) {
    donky::test::ForgerConfig config{};
    memcpy(&config, bridge->data, sizeof config);
    forger.emplace(config);
    forges_entries = forger->Below(3) == 0;
  }
  forger->Run(bridge, words->word[0] % 256);
  *words = forger->Return(bridge, 0).words;
}

}  // namespace

// The monitor starts a context here for a signal, a checkpoint and a reset.
// NOLINTBEGIN(*-reserved-identifier): the linker chooses these names.
extern "C" void __real_donky_enter(uint64_t token, donky_bridge* bridge);
extern "C" void __wrap_donky_enter(uint64_t token, donky_bridge* bridge) {
  const donky_message message = bridge->message;
  if (message.kind == DONKY_MESSAGE_THREAD || !forger || !forges_entries) {
    __real_donky_enter(token, bridge);
    return;
  }
  donky::guest::ContextState& context = donky::guest::StateOf(bridge);
  const donky::guest::ContextState before = context;
  context.token = token;
  context.serial = message.serial;
  if (forger->Below(8) == 0) forger->Run(bridge, forger->Below(4));
  token = context.token;
  context = before;
  if (forger->Below(32) == 0) {
    bridge->message = forger->Return(bridge, message.serial);
    donky::guest::Yield(token, donky::guest::gate);
  }
  bridge->message = message;
  __real_donky_enter(token, bridge);
}
// NOLINTEND(*-reserved-identifier)

int main() { donky_serve(Serve); }

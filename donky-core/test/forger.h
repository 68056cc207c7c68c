// The domain's half of the fuzzer for the monitor's messages. It writes all
// that hijacked code could: messages, paths, any other word of the bridge and,
// in a space, the word that passes the turn and the report beside it.
//
// Most messages are nearly right, so that they get past the first checks and
// the domain lives to send more. It uses no TLS, since it may forge the thread
// pointer.
#ifndef DONKY_TEST_FORGER_H_
#define DONKY_TEST_FORGER_H_

#include "donky-core/test/dice.h"
#include "donky/abi.h"

namespace donky::test {

struct ForgerConfig {
  uint64_t seed;
  // IDs are drawn from around this one.
  donky_id id;
  // Of something that is not the domain's own.
  uint64_t address;
  bool in_space;
  // Whether a second thread changes the messages while the monitor reads them.
  bool races;
  // Paths start here, and climb at most three folders.
  char folder[256];
};

class Forger : public Dice {
 public:
  explicit Forger(const ForgerConfig& config)
      : Dice(config.seed), config_(config) {}

  // Sends `count` messages within the call that `bridge` holds, unless the
  // monitor ends the domain first.
  void Run(donky_bridge* bridge, uint64_t count);
  // A return from the call `serial`, with any words.
  donky_message Return(const donky_bridge* bridge, uint16_t serial);

 private:
  uint64_t Id();
  uint64_t Address(const donky_bridge* bridge);
  uint64_t Word(const donky_bridge* bridge);
  void WritePath(char* path);

  donky_message MemoryCall(const donky_bridge* bridge);
  donky_message FileCall(donky_bridge* bridge);
  donky_message OtherCall();
  donky_message Compose(donky_bridge* bridge);

  void Scribble(donky_bridge* bridge);
  void Send(donky_bridge* bridge, const donky_message& message);
  void PassTurn(donky_bridge* bridge);
  [[noreturn]] static void* Race(void* bridge);

  ForgerConfig config_;
  // Pages that it can change without ending itself.
  uint64_t scratch_ = 0;
};

}  // namespace donky::test

#endif  // DONKY_TEST_FORGER_H_

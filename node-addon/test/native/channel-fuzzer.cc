// The addon's end of the channel and the real monitor, against an engine that
// forges its frames (exploit-sim/frame-forger.cc). Several threads each own
// channels, as Node's workers do, and share the watcher and the pool of
// threads.
#include <future>

#include "donky-core/test/dice.h"
#include "donky-core/test/fixture.h"
#include "donky-core/test/fuzzing.h"
#include "node-addon/binding/channel.h"

namespace donky::test {
namespace {

using namespace std::chrono_literals;
using protocol::ChannelEvent;

BACKEND_SUITE(ChannelFuzzer, {"spaces"});

constexpr uint64_t kGrace = 20 * kMillisecond;
// It stands for another tenant's message, which the buffer held before.
constexpr std::string_view kStale = "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5";

struct Tally {
  std::atomic<int> ring_frames, direct_frames, expiries, failures;
};

// It does what node-addon/src/channel does, but in any order that is allowed.
class Owner : Dice {
 public:
  Owner(uint64_t seed, const std::string& isolation, Tally* tally)
      : Dice(~seed),
        script_("forge " + std::to_string(seed) + " "),
        tally_(*tally) {
    EXPECT_TRUE(loop_->doorbell.Open());
    const donky_domain_options options{
        .isolation = isolation.c_str(),
        .helper_directory = OutDirectory().c_str(),
        .memory_limit = 32 * kMiB,
        .max_threads = 1,
        .doorbells = {loop_->doorbell.writer(), watcher::Start()}};
    donky_error error{};
    domain_ =
        donky_domain_create(TestImage("donky-frame-forger"), &options, &error);
    EXPECT_NE(domain_, nullptr) << error.message;
    channel_ = std::make_shared<Channel>(domain_, loop_, kGrace);
  }

  void Run() {
    for (int step = 0; step < 60 && donky_domain_alive(domain_); ++step) Step();
    if (Below(2) == 0) {
      for (uint64_t call = 1; call <= last_call_; ++call)
        channel_->Close(call, true);
      EXPECT_TRUE(Eventually([this] { return Drain(), !running_; }));
    }
    // A thread of the pool may hold the channel for a little longer.
    donky_domain_end(domain_, DONKY_DISPOSED, "was ended with its caller");
    const std::weak_ptr<Channel> left = std::exchange(channel_, nullptr);
    EXPECT_TRUE(Eventually([&] { return left.expired(); }));
  }

 private:
  Channel::Packet Request(uint16_t kind, uint64_t call) {
    memset(piece_.data(), kStale[0], piece_.size());
    std::ranges::copy(script_, piece_.begin());
    const auto size = static_cast<uint32_t>(
        script_.size() + OneOf(0, Below(protocol::kRingPieceSize / 2)));
    std::fill(piece_.begin() + std::ssize(script_), piece_.begin() + size, 0);
    return {{.kind = kind, .size = size, .total = size, .call = call},
            piece_.data()};
  }

  void Step() {
    const uint64_t choice = Below(8);
    if (choice < 2) {
      channel_->Open(++last_call_, Clock::now() + OneOf(0, 1, 30, 30) * 1ms,
                     {CpuLimit(), CpuLimit()});
      channel_->Post(Request(protocol::kEval, last_call_));
    } else if (choice == 2) {
      channel_->Close(last_call_ - Below(3), Below(2) == 0);
    } else if (running_) {
      if (choice == 3) channel_->AskToYield();
      loop_->doorbell.Wait(OneOf(0, 1) * 1ms);
      Drain();
    } else if (choice == 3) {
      RunBlocking();
    } else {
      const auto kind =
          OneOf<uint16_t>(protocol::kRun, protocol::kRun, protocol::kRun,
                          protocol::kAnswer, protocol::kStop, protocol::kWhere);
      channel_->Start(Request(kind, last_call_), CpuLimit(),
                      static_cast<protocol::Yield>(Below(3)));
      running_ = true;
    }
  }

  uint64_t CpuLimit() { return OneOf(0, 0, 1, kHangGuard); }

  void RunBlocking() {
    Channel::Packet packet = Request(protocol::kEval, ++last_call_);
    const donky_host poll{[](void*, donky_context*, uint32_t, donky_words*) {}};
    donky_error error{};
    if (channel_->Run(&packet, {kHangGuard, CpuLimit(), CpuLimit()},
                      Below(2) == 0 ? poll : donky_host{}, &error)) {
      Check(packet, protocol::kDirectPieceSize);
    }
  }

  void Drain() {
    for (int events = 0; events < 64; ++events) {
      memset(piece_.data(), kStale[0], piece_.size());
      Channel::Packet packet{.piece = piece_.data()};
      const Channel::Event event = channel_->Next(&packet);
      if (event.kind == ChannelEvent::kNone) return;
      if (event.kind == ChannelEvent::kDirectFrame) {
        EXPECT_TRUE(std::exchange(running_, false));
      }
      if (event.error) {
        EXPECT_NE(event.error->code, DONKY_OK);
        tally_.failures++;
      } else if (event.kind == ChannelEvent::kExpiry) {
        tally_.expiries++;
      } else if (event.kind == ChannelEvent::kRingFrame) {
        Check(packet, protocol::kRingPieceSize);
        tally_.ring_frames++;
      } else {
        Check(packet, protocol::kDirectPieceSize);
        tally_.direct_frames++;
      }
    }
  }

  // Every byte that a frame claims must have come from the domain.
  static void Check(const Channel::Packet& packet, uint32_t most) {
    ASSERT_LE(packet.frame.size, most);
    const std::string_view bytes(reinterpret_cast<char*>(packet.piece),
                                 packet.frame.size);
    EXPECT_EQ(bytes.find(kStale), bytes.npos);
  }

  const std::string script_;
  Tally& tally_;
  const std::shared_ptr<Loop> loop_ = std::make_shared<Loop>();
  donky_domain* domain_;
  std::shared_ptr<Channel> channel_;
  std::vector<uint8_t> piece_ =
      std::vector<uint8_t>(protocol::kDirectPieceSize);
  uint64_t last_call_ = 0;
  bool running_ = false;
};

TEST_P(ChannelFuzzer, GivesOnlyTheEnginesOwnBytesAndAlwaysComesToRest) {
  Tally tally{};
  ForEachSeed(12, [&](uint64_t seed) {
    std::future<void> owners[3];
    for (uint64_t own = seed * std::size(owners);
         std::future<void>& owner : owners) {
      owner = std::async(std::launch::async, [&, own = own++] {
        Owner(own, GetParam(), &tally).Run();
      });
    }
  });
  std::cout << tally.ring_frames << " frames in the ring, "
            << tally.direct_frames << " in dcalls, " << tally.expiries
            << " expiries, " << tally.failures << " failures\n";
  if (!UsesDefaultSeeds()) return;
  // Otherwise the forger has gone stale.
  for (const auto* count : {&tally.ring_frames, &tally.direct_frames,
                            &tally.expiries, &tally.failures}) {
    EXPECT_GT(*count, 0);
  }
}

}  // namespace
}  // namespace donky::test

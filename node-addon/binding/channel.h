// The host's end of a tenant's channel (protocol/frame.h). It moves single
// frames, and it owns the deadlines of the calls in the background. It knows
// nothing of Node, or of what a message holds.
//
// The engine is either held, between two dcalls, or running. Only the owner
// starts it, and the owner learns that it has returned from Next().
#ifndef DONKY_NODE_ADDON_BINDING_CHANNEL_H_
#define DONKY_NODE_ADDON_BINDING_CHANNEL_H_

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "donky-core/monitor/mutex.h"
#include "donky/donky.h"
#include "node-addon/binding/doorbell.h"
#include "node-addon/binding/watcher.h"
#include "protocol/frame.h"

namespace donky {

// What the channels of one event loop share.
struct Loop {
  Doorbell doorbell;
  Mutex mutex;
  // The domains that have an expiry to take.
  std::set<donky_id> alarmed GUARDED_BY(mutex);
};

// Its public methods, but for Check(), are for the one thread that owns it.
class Channel final : public Watched,
                      public std::enable_shared_from_this<Channel> {
 public:
  // `piece` is the owner's, with room for protocol::kDirectPieceSize.
  struct Packet {
    protocol::Frame frame;
    uint8_t* piece;
  };

  struct Event {
    protocol::ChannelEvent kind;
    // The call whose turn was running, or that has expired.
    uint64_t call;
    // In place of a frame. After DONKY_TIMEOUT the domain may be alive.
    std::optional<donky_error> error;
  };

  // For a blocking dcall. 0 is none.
  struct Limits {
    uint64_t timeout_ns;
    // For the domain's total, and for one turn.
    uint64_t cpu_ns;
    uint64_t turn_ns;
  };

  // For each turn of a call: its CPU time, and how long it may last. 0 is none.
  struct TurnLimits {
    uint64_t cpu_ns;
    uint64_t timeout_ns;
  };

  Channel(donky_domain* domain, std::shared_ptr<Loop> loop, uint64_t grace_ns)
      : domain_(domain), loop_(std::move(loop)), grace_ns_(grace_ns) {}
  ~Channel();

  donky_domain* domain() const { return domain_; }

  // Lets the turns of `call` run until `deadline`, and then Next() tells of it.
  // For call 0 it is only an alarm. Unless `cpu_ns` is 0, the call also expires
  // once its later turns have used that much, if those have a limit.
  void Open(uint64_t call, Time deadline, TurnLimits limits,
            uint64_t cpu_ns = 0);
  // With `interrupt`, a turn of the call is stopped, and no other turn begins.
  void Close(uint64_t call, bool interrupt);

  // Returns false if the ring is full.
  bool Post(const Packet& request);

  // Runs the held engine on this thread, and replaces the request with the
  // reply. `poll`, if there is one, is called ten times a second.
  bool Run(Packet* packet, const Limits& limits, donky_host poll,
           donky_error* error);

  // Runs the held engine in the background.
  void Start(const Packet& request, uint64_t cpu_limit_ns,
             protocol::Yield yield);
  void AskToYield();

  // The CPU time of the held engine's latest turn, since it was first looked
  // at. It is UINT64_MAX once the turn has lasted too long.
  uint64_t TurnCpuNs();

  // From now on, no call expires between the end of a dcall and the owner's
  // taking its reply. So a busy event loop costs the engine at most a tick.
  void ExcuseWaits();
  // How much later that has made the deadlines, since this was last asked.
  Clock::duration TakeExcused();

  // The doorbell rings when there is something more.
  Event Next(Packet* reply);

  // For a domain that has been reset.
  void Rewind();

  // For a domain that has ended or is about to, and whose frames the owner will
  // not ask for. It frees the rings, however long the channel is kept.
  void CloseRings();

  // About how many bytes destroying the channel would free.
  size_t Weight() const;
  // How far the domain's memory has grown since the last call.
  size_t TakeGrowth() {
    const size_t memory = donky_domain_memory(domain_);
    return memory - std::min(memory, std::exchange(last_memory_, memory));
  }

  void Check() override;

 private:
  enum class State : uint8_t {
    kHeld,
    kBlocking,
    kDetached,
    kOnThread,
    kReturned
  };

  struct OpenCall {
    Time deadline;
    TurnLimits limits;
    // What is left of its CPU time, if that is limited.
    std::optional<uint64_t> cpu_ns;
  };

  // A turn that has a limit. It may take many dcalls.
  struct MeteredTurn {
    uint32_t count;
    uint64_t first_cpu_ns;
    Time first_seen;
    uint64_t cpu_ns;
  };

  // A spell in which the engine has run outside any turn.
  struct Unclaimed {
    uint64_t first_cpu_ns;
    Time last_seen;
    Clock::duration length;
  };

  protocol::Shared& shared() const {
    return *static_cast<protocol::Shared*>(shared_);
  }

  bool Receive(donky_context* context, const donky_words& words, Packet* reply,
               donky_error* error);
  bool FailBroken(donky_error* error);
  void Work(bool adopt, donky_words words);

  void Begin(State state, uint64_t cpu_limit_ns) REQUIRES(mutex_);
  void HandToThread() REQUIRES(mutex_);
  bool BeginRound() REQUIRES(mutex_);
  Event TakeReturn(Packet* reply) REQUIRES(mutex_);
  void SetAlarm(Time time) REQUIRES(mutex_);
  bool IsExcused(Time now) REQUIRES(mutex_);
  void PostponeDeadlines() REQUIRES(mutex_);
  void ChargeRunningCall(Time now) REQUIRES(mutex_);
  void Expire(Time now) REQUIRES(mutex_);
  void Enforce(Time now) REQUIRES(mutex_);
  uint64_t MeterTurn(uint64_t timeout_ns, Time now) REQUIRES(mutex_);
  bool Overruns(TurnLimits limits, Time now) REQUIRES(mutex_);
  bool IsOverBudget() const REQUIRES(mutex_);

  donky_domain* const domain_;
  const std::shared_ptr<Loop> loop_;
  const uint64_t grace_ns_;
  const size_t first_memory_ = donky_domain_memory(domain_);
  size_t last_memory_ = first_memory_;
  // It changes only in a reset, and in CloseRings(). A reset unmaps it, so the
  // watcher may use it only while the engine is running.
  void* shared_ = donky_domain_shared(domain_);
  std::atomic<bool> closed_ = false;
  // Cleared only while the engine is held.
  donky_cancellation cancellation_{};

  Mutex mutex_;
  State state_ GUARDED_BY(mutex_) = State::kHeld;
  // The host's own positions in the rings.
  uint32_t written_ GUARDED_BY(mutex_) = 0;
  uint32_t read_ GUARDED_BY(mutex_) = 0;
  // What Next() has found and not yet given, in order. It looks again only
  // after all of it, so that a flood of replies cannot hide an expiry.
  struct {
    uint32_t replies_end;
    bool returned;
    bool expired;
  } round_ GUARDED_BY(mutex_){};

  std::map<uint64_t, OpenCall> calls_ GUARDED_BY(mutex_);
  std::set<std::pair<Time, uint64_t>> deadlines_ GUARDED_BY(mutex_);
  std::deque<uint64_t> expired_ GUARDED_BY(mutex_);
  Time alarm_ GUARDED_BY(mutex_) = Time::max();

  // Empty unless waits are excused.
  std::optional<Clock::duration> excused_ GUARDED_BY(mutex_);

  std::optional<MeteredTurn> turn_ GUARDED_BY(mutex_);
  // The domain's CPU time when a call was last charged.
  uint64_t charged_cpu_ns_ GUARDED_BY(mutex_) = 0;
  Time next_metering_ GUARDED_BY(mutex_);
  uint32_t last_count_ GUARDED_BY(mutex_) = 0;
  // Once the engine has been asked to yield, how many new turns it has been
  // seen in.
  std::optional<uint32_t> late_turns_ GUARDED_BY(mutex_);

  // The dcall in progress.
  struct {
    Time began;
    uint64_t cpu_limit_ns;
    // Only for a blocking dcall.
    uint64_t turn_limit_ns;
    bool polled;
    // It runs no turn, whatever the engine says.
    bool stopping;
    // The call whose turn has been cancelled.
    uint64_t cancelled;
    std::optional<Unclaimed> unclaimed;
    // When it was first seen to have ended, if waits are excused.
    std::optional<Time> waiting_since;
    // The request, and then the reply.
    donky_words words;
    std::optional<donky_error> error;
  } run_ GUARDED_BY(mutex_){};
};

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_CHANNEL_H_

// Moving frames. channel-time.cc has the deadlines.
#include "node-addon/binding/channel.h"

#include "node-addon/binding/held-context.h"
#include "node-addon/binding/threads.h"

namespace donky {
namespace {

using protocol::ChannelEvent;
using protocol::Frame;
using protocol::Yield;

constexpr uint32_t kEntry = 1;
constexpr char kBroken[] = "broke the bridge protocol";

// A poll's signal can outlast the dcall that it was sent for.
constexpr donky_host kDeaf{
    [](void*, donky_context*, uint32_t, donky_words*) {}};

}  // namespace

Channel::~Channel() {
  watcher::MoveAlarm(this, {}, alarm_, Time::max());
  const donky_id id = donky_domain_id(domain_);
  donky_domain_destroy(domain_);
  const Lock lock(loop_->mutex);
  loop_->alarmed.erase(id);
}

bool Channel::Post(const Packet& request) {
  const Lock lock(mutex_);
  protocol::Ring& ring = shared().requests;
  if (state_ == State::kHeld && ring.read() == written_) ring.Rewind(&written_);
  return ring.Write(&written_, request.frame, request.piece);
}

bool Channel::Run(Packet* packet, const Limits& limits, donky_host poll,
                  donky_error* error) {
  const HeldContext context(donky_context_acquire(domain_, error));
  if (context == nullptr) return false;
  const bool watched =
      (limits.cpu_ns | limits.turn_ns) != 0 || poll.call != nullptr;
  if (watched) {
    const Lock lock(mutex_);
    Begin(State::kBlocking, limits.cpu_ns);
    run_.turn_limit_ns = limits.turn_ns;
    run_.polled = poll.call != nullptr;
  }
  const donky_call_options options{
      .timeout_ns = limits.timeout_ns,
      .grace_ns = grace_ns_,
      .cancellation = watched ? &cancellation_ : nullptr,
      .host = poll.call != nullptr ? poll : kDeaf};
  donky_words words;
  if (!Pack(packet->frame, packet->piece, &words)) {
    // This fails only if the domain has ended, and then the call says why.
    donky_bridge_write(context.get(), packet->piece, packet->frame.size);
  }
  const bool returned =
      donky_call(context.get(), kEntry, &words, &options, error);
  if (watched) {
    const Lock lock(mutex_);
    state_ = State::kHeld;
  }
  return returned && Receive(context.get(), words, packet, error);
}

void Channel::Start(const Packet& request, uint64_t cpu_limit_ns, Yield yield) {
  const Lock lock(mutex_);
  if (read_ == round_.replies_end) {
    shared().replies.Rewind(&read_);
    round_.replies_end = 0;
  }
  // An expired call must be dropped before the engine could give it a turn.
  shared().yield = expired_.empty() ? yield : Yield::kBeforeNextTurn;
  shared().listening.store(1, std::memory_order_relaxed);
  const bool midway = request.frame.kind == protocol::kAnswer ||
                      request.frame.kind == protocol::kPiece;
  if (!midway || yield == Yield::kNever) late_turns_.reset();
  if (yield != Yield::kNever) late_turns_ = late_turns_.value_or(0);
  // The stopped turn's name must not get this dcall cancelled too.
  if (request.frame.kind == protocol::kWhere) shared().turn = 0;
  // The pieces of a message share one limit.
  const bool continues = request.frame.kind == protocol::kPiece;
  const bool stopping =
      continues ? run_.stopping : request.frame.kind == protocol::kStop;
  const auto unclaimed = continues ? run_.unclaimed : std::nullopt;
  Begin(State::kDetached, cpu_limit_ns);
  run_.stopping = stopping;
  run_.unclaimed = unclaimed;
  const size_t size =
      Pack(request.frame, request.piece, &run_.words) ? 0 : request.frame.size;
  if (donky_call_start(domain_, kEntry, &run_.words, request.piece, size,
                       nullptr)) {
    return;
  }
  if (const HeldContext context{donky_context_acquire(domain_, nullptr)}) {
    donky_bridge_write(context.get(), request.piece, size);
  }
  state_ = State::kHeld;
  HandToThread();
}

void Channel::AskToYield() {
  const Lock lock(mutex_);
  late_turns_ = late_turns_.value_or(0);
  Yield never = Yield::kNever;
  shared().yield.compare_exchange_strong(never, Yield::kSoon);
}

Channel::Event Channel::Next(Packet* reply) {
  const Lock lock(mutex_);
  round_.expired = round_.expired && !expired_.empty();
  const bool more =
      read_ != round_.replies_end || round_.returned || round_.expired;
  if (!more && !BeginRound()) return {};
  if (read_ != round_.replies_end) {
    Event event{ChannelEvent::kRingFrame};
    if (!shared().replies.Read(&read_, round_.replies_end, &reply->frame,
                               reply->piece)) {
      read_ = round_.replies_end;
      FailBroken(&event.error.emplace());
    }
    return event;
  }
  if (std::exchange(round_.returned, false)) return TakeReturn(reply);
  const uint64_t call = expired_.front();
  expired_.pop_front();
  return {ChannelEvent::kExpiry, call};
}

void Channel::Rewind() {
  const Lock lock(mutex_);
  written_ = read_ = round_.replies_end = 0;
  turn_ = std::nullopt;
  if (!closed_) shared_ = donky_domain_shared(domain_);
}

void Channel::CloseRings() {
  // For the flags that a deadline may still set. No engine sees it.
  static protocol::Shared nowhere;
  const Lock lock(mutex_);
  closed_ = true;
  shared_ = &nowhere;
  donky_domain_close_shared(domain_);
}

// The first count is mostly pages that are shared with an image, or untouched.
size_t Channel::Weight() const {
  constexpr size_t kNew = size_t{512} << 10;
  const size_t memory = donky_domain_memory(domain_);
  return closed_ ? 0 : kNew + memory - std::min(memory, first_memory_);
}

bool Channel::Receive(donky_context* context, const donky_words& words,
                      Packet* reply, donky_error* error) {
  return Unpack(words, &reply->frame, reply->piece) ||
         donky_bridge_read(context, reply->piece, reply->frame.size) ||
         FailBroken(error);
}

bool Channel::FailBroken(donky_error* error) {
  // If it has ended meanwhile, this gives the reason.
  if (!donky_domain_alive(domain_) &&
      !HeldContext(donky_context_acquire(domain_, error)))
    return false;
  donky_domain_end(domain_, DONKY_FAULT, kBroken);
  *error = {.code = DONKY_FAULT};
  std::ranges::copy(kBroken, error->message);
  return false;
}

void Channel::Begin(State state, uint64_t cpu_limit_ns) {
  state_ = state;
  cancellation_ = {};
  run_ = {.began = Clock::now(), .cpu_limit_ns = cpu_limit_ns};
  SetAlarm(std::min(alarm_, watcher::NextTick(run_.began)));
}

// For a detached dcall, or for one that has yet to be made.
void Channel::HandToThread() {
  const bool adopt =
      std::exchange(state_, State::kOnThread) == State::kDetached;
  if (RunOnThread([self = shared_from_this(), adopt, words = run_.words] {
        self->Work(adopt, words);
      })) {
    return;
  }
  donky_domain_end(domain_, DONKY_LIMIT, kNoThread);
  std::ranges::copy(kNoThread, run_.error.emplace(DONKY_LIMIT).message);
  state_ = State::kReturned;
  loop_->doorbell.Ring();
}

void Channel::Work(bool adopt, donky_words words) {
  const donky_call_options options{
      .grace_ns = grace_ns_, .cancellation = &cancellation_, .host = kDeaf};
  donky_error error{};
  HeldContext context(adopt ? donky_call_adopt(domain_)
                            : donky_context_acquire(domain_, &error));
  const bool returned =
      adopt ? donky_call_join(context.get(), &words, &options, &error)
            : context != nullptr &&
                  donky_call(context.get(), kEntry, &words, &options, &error);
  context = nullptr;
  {
    const Lock lock(mutex_);
    run_.words = words;
    if (!returned) run_.error = error;
    state_ = State::kReturned;
  }
  loop_->doorbell.Ring();
}

bool Channel::BeginRound() {
  const donky_call_state call = state_ == State::kDetached
                                    ? donky_call_poll(domain_)
                                    : DONKY_CALL_RUNNING;
  if (call == DONKY_CALL_NEEDS_THREAD) HandToThread();
  round_ = {
      .replies_end = shared().replies.written(),
      .returned = call == DONKY_CALL_RETURNED || state_ == State::kReturned,
      .expired = !expired_.empty()};
  if (round_.replies_end == read_ && shared().listening == 0) {
    shared().listening = 1;
    round_.replies_end = shared().replies.written();
  }
  return round_.replies_end != read_ || round_.returned || round_.expired;
}

Channel::Event Channel::TakeReturn(Packet* reply) {
  // The watcher may have found that the domain has ended since.
  if (state_ == State::kOnThread) return {};
  PostponeDeadlines();
  const bool adopt = std::exchange(state_, State::kHeld) == State::kDetached;
  Event event{ChannelEvent::kDirectFrame,
              run_.cancelled != 0 ? run_.cancelled : shared().turn.load(),
              run_.error};
  if (run_.cancelled != 0) expired_.push_back(run_.cancelled);
  if (event.error) return event;
  donky_error error;
  const HeldContext context(adopt ? donky_call_adopt(domain_)
                                  : donky_context_acquire(domain_, &error));
  const bool returned =
      adopt ? donky_call_join(context.get(), &run_.words, nullptr, &error)
            : context != nullptr;
  if (!returned || !Receive(context.get(), run_.words, reply, &error)) {
    event.error = error;
  } else if (shared().requests.read() != written_) {
    // It was posted after the engine's last look.
    reply->frame.delay_ms = -1;
  }
  return event;
}

}  // namespace donky

#include "engine/runner.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <set>

#include "engine/calls.h"
#include "engine/dropped.h"
#include "engine/errors/where.h"
#include "engine/host.h"
#include "engine/jobs.h"
#include "engine/preload.h"
#include "engine/requests.h"
#include "engine/stop.h"
#include "engine/timers.h"
#include "engine/workers.h"

namespace donky {
namespace {

using protocol::Frame;

// A request that came during a turn which the host has abandoned. It waits
// until that turn has unwound.
std::optional<Request> deferred;

// The latest call that has come through the ring, and those after it that the
// host has stopped already.
CallId last_posted = 0;
std::set<CallId> withdrawn;

// The rest of a later turn, after its timer or its settlement.
Message Finish() {
  RunJobs();
  EndTick();
  if (Stopping()) return {};
  Message outcome = TakeResult(Turn::Call());
  // A getter of the result may have queued some.
  if (outcome.size != 0) RunJobs();
  return outcome;
}

// The host measures a turn's CPU time from here.
void CountTurn() {
  std::atomic<uint32_t>& count = Shared().turn_count;
  count.store(count.load(std::memory_order_relaxed) + 1,
              std::memory_order_relaxed);
}

// A signal ends it early.
void SleepUntil(double time) {
  const double seconds = std::clamp(time - Seconds(), 0.0, 3600.0);
  const timespec length{static_cast<time_t>(seconds),
                        static_cast<long>(std::fmod(seconds, 1) * 1e9)};
  nanosleep(&length, nullptr);
}

// It can wait for its own timers, but for nothing that needs the event loop.
Reply RunSynchronousCall(Request&& request) {
  const Frame first = request.frame;
  const Turn turn(first.call);
  if (!Turn::IsNested()) CountTurn();
  Message outcome = BeginCall(std::move(request));
  while (Turn::HasStartedWork() && !Stopping() && !Turn::IsNested()) {
    const bool awaits = AwaitsResult(first.call);
    if (!awaits && ((first.flags & protocol::kUntilIdle) == 0 ||
                    !IsReturned(outcome) || !WaitsForTimers(first.call)))
      break;
    const double due =
        std::min(NextTimerTime(first.call), awaits ? NextJobTime() : INFINITY);
    if (std::isinf(due) || HasHostPromises(first.call)) break;
    CountTurn();
    SleepUntil(due);
    if (!Stopping()) RunTimer(first.call);
    if (Message result = Finish(); awaits) outcome = std::move(result);
  }
  if (Stopping()) return {};
  return {Conclude(first.call, first.delay_ms), std::move(outcome)};
}

// The turns of one `run`. Requests, woken calls and timers alternate.
class Background {
 public:
  explicit Background(uint64_t least_turns) : least_turns_(least_turns) {}

  Reply Run() {
    const uint32_t start = Shared().requests.read();
    for (uint64_t before = UINT64_MAX;
         std::exchange(before, turns_) != turns_;) {
      if (MayGoOn()) TakePosted();
      TakeTurn(FirstWokenCall(), [] {});
      const CallId timed = CallOfDueTimer();
      TakeTurn(timed, [] { RunTimer(Turn::Call()); });
      // Timers may never let up, and the host may be waiting to refill the
      // ring.
      if (timed != 0 && Shared().requests.read() != start && !HasPosted())
        break;
      // V8's own tasks belong to no call, but one may be waiting for them.
      if (!std::isinf(NextJobTime()) && NextJobTime() <= Seconds())
        TakeTurn(FirstAwaitingCall(), [] {});
    }
    return std::move(unposted_);
  }

 private:
  bool MayGoOn() const {
    const protocol::Yield yield = Shared().yield;
    return !Stopping() && unposted_.frame.call == 0 &&
           (yield == protocol::Yield::kNever ||
            (yield == protocol::Yield::kSoon && turns_ < least_turns_));
  }

  static bool Begins(const Frame& frame) {
    return frame.kind < protocol::kSettle;
  }

  static Request Pop() {
    Request request = PopPosted();
    if (Begins(request.frame)) {
      last_posted = request.frame.call;
      withdrawn.erase(withdrawn.begin(), withdrawn.upper_bound(last_posted));
    }
    return request;
  }

  void TakePosted() {
    for (const Request* request; (request = PeekPosted()) != nullptr; Pop()) {
      const Frame frame = request->frame;
      if (Begins(frame) ? withdrawn.contains(frame.call) : !IsOpen(frame.call))
        continue;
      if (Begins(frame)) {
        TakeTurn(frame.call, frame.delay_ms, [] { return BeginCall(Pop()); });
      } else {
        TakeTurn(frame.call, [] { SettleHostPromise(Pop()); });
      }
      return;
    }
  }

  void TakeTurn(CallId call, void (*begin)()) {
    TakeTurn(call, 0, [begin] { return begin(), Finish(); });
  }

  template <typename Script>
  void TakeTurn(CallId call, double timeout_ms, Script script) {
    if (call == 0 || !MayGoOn()) return;
    CountTurn();
    Shared().turn = call;
    Reply reply{};
    bool changed = false;
    if (MayGoOn()) {
      turns_++;
      Announce();
      const v8::HandleScope handles(v8::Isolate::GetCurrent());
      const Turn turn(call);
      reply.message = script();
      if (!Stopping()) reply.frame = Conclude(call, timeout_ms, &changed);
    }
    Shared().turn.store(0, std::memory_order_release);
    if (reply.frame.call == 0 || (!changed && reply.message.size == 0)) return;
    reply.frame.kind = protocol::kResult;
    // The promises of what was dropped must be rejected before a later turn.
    if ((reply.frame.flags & protocol::kOrphans) != 0 ||
        !Post(reply.frame, BytesOf(reply.message))) {
      unposted_ = std::move(reply);
    }
  }

  const uint64_t least_turns_;
  uint64_t turns_ = 0;
  // A result that goes with the dcall's return.
  Reply unposted_{};
};

Reply CleanUp(CallId call) {
  const Turn turn(call, Turn::kCleanUp);
  Shared().turn = call;
  RejectOrphans();
  Shared().turn = 0;
  return {Drop(call)};
}

Reply Locate(const Frame& frame) {
  const Turn turn(frame.call);
  if (!Turn::IsNested()) CountTurn();
  const CallId outer = Shared().turn.exchange(frame.call);
  Message place = EncodeReturned(Where(frame.argument));
  Shared().turn = outer;
  return {Drop(frame.call), std::move(place)};
}

// Undoes a stop, once its turn has unwound.
void Recover() {
  if (!Stopping()) return;
  const v8::HandleScope handles(v8::Isolate::GetCurrent());
  if (Turn::Depth() == 0) DiscardJobs();
  EndStop();
}

// When the engine will next have a turn to take.
double DelayMs() {
  if (!AnyIsOpen() && !HasPosted()) return INFINITY;
  if (FirstWokenCall() != 0 || (Turn::Depth() == 0 && HasPosted())) return -1;
  const double time = std::min(
      NextTimerTime(), FirstAwaitingCall() != 0 ? NextJobTime() : INFINITY);
  return std::isinf(time) ? time : std::max(0.0, time - Seconds()) * 1000;
}

Reply Dispatch(Request&& request) {
  const v8::HandleScope handles(v8::Isolate::GetCurrent());
  const Frame& frame = request.frame;
  switch (frame.kind) {
    case protocol::kRun:
      return Background(frame.argument).Run();
    case protocol::kStop:
      if (frame.argument != 0 && frame.call > last_posted)
        withdrawn.insert(frame.call);
      ForgetStop(frame.call);
      if ((frame.flags & protocol::kLasting) != 0) return {Detach(frame.call)};
      EndHooks(frame.call, true);
      return {Drop(frame.call)};
    case protocol::kCleanUp:
      return CleanUp(frame.call);
    case protocol::kWhere:
      return Locate(frame);
    case protocol::kRehearse:
      Rehearse();
      return {};
    default:
      return RunSynchronousCall(std::move(request));
  }
}

// Serves a request, and returns the next.
Request Handle(Request&& request) {
  Reply reply = Dispatch(std::move(request));
  if (deferred) {
    Request next = std::move(*deferred);
    deferred.reset();
    return next;
  }
  reply.frame.kind = protocol::kReturn;
  reply.frame.delay_ms = DelayMs();
  if (Turn::Depth() == 0) workers::EndCall();
  const Bytes message = BytesOf(reply.message);
  return Yield(reply.frame, message, std::move(reply.message));
}

}  // namespace

void Serve(uint32_t /*entry*/, donky_words* words) {
  for (Request request = Receive(*words);; request = Handle(std::move(request)))
    Recover();
}

std::optional<Request> Ask(const Frame& frame, Bytes message) {
  if (Stopping()) return std::nullopt;
  Request request = Yield(frame, message);
  while (request.frame.depth == Turn::Depth()) {
    if (request.frame.kind == protocol::kAnswer) return request;
    request = Handle(std::move(request));
    Recover();
  }
  deferred = std::move(request);
  BeginStop();
  return std::nullopt;
}

}  // namespace donky

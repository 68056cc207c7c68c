#include "engine/calls.h"

#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "engine/dropped.h"
#include "engine/host.h"
#include "engine/platform.h"
#include "engine/reader.h"
#include "engine/timers.h"

namespace donky {
namespace {

struct Result {
  v8::Global<v8::Promise> promise;
  bool discard;
};

// In Seconds(). None is earlier than the host's, which is the one that counts.
std::map<CallId, double> deadlines;
std::map<CallId, Result> results;
std::set<CallId> woken;

void OnSettled(const CallInfo& info) {
  double call = 0;
  if (Read(info.Data(), &call)) Wake(static_cast<CallId>(call));
}

bool HasResult(CallId call) {
  const auto found = results.find(call);
  return found != results.end() &&
         found->second.promise.Get(v8::Isolate::GetCurrent())->State() !=
             v8::Promise::kPending;
}

}  // namespace

void AwaitResult(CallId call, v8::Local<v8::Promise> promise, bool discard) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  Turn::StartWork();
  results[call] = {{isolate, promise}, discard};
  v8::Local<v8::Function> wake;
  if (NewFunction(OnSettled,
                  v8::Number::New(isolate, static_cast<double>(call)))
          .ToLocal(&wake)) {
    std::ignore = promise->Then(CurrentContext(), wake, wake);
  }
}

bool IsOpen(CallId call) { return deadlines.contains(call); }

bool AnyIsOpen() { return !deadlines.empty(); }

bool AwaitsResult(CallId call) { return results.contains(call); }

CallId FirstAwaitingCall() {
  return results.empty() ? 0 : results.begin()->first;
}

void Wake(CallId call) {
  if (call != Turn::Call() && IsOpen(call)) woken.insert(call);
}

CallId FirstWokenCall() { return woken.empty() ? 0 : *woken.begin(); }

Message TakeResult(CallId call) {
  if (!HasResult(call)) return {};
  const Result result = std::move(results.extract(call).mapped());
  return EncodeSettled(result.promise.Get(v8::Isolate::GetCurrent()),
                       result.discard);
}

Message EncodeSettled(v8::Local<v8::Promise> promise, bool discard) {
  if (promise->State() == v8::Promise::kRejected) {
    return EncodeThrown(promise->Result());
  }
  return discard ? EncodeTag(protocol::kReturned)
                 : EncodeReturned(promise->Result());
}

protocol::Frame Conclude(CallId call, double timeout_ms) {
  if (deadlines.empty() && !Turn::HasStartedWork()) {
    return {.flags = protocol::kDone, .call = call};
  }
  const bool waits = AwaitsResult(call) || HasHostPromises(call);
  const double due = NextTimerTime(call);
  if (!waits && std::isinf(due)) return Drop(call);
  const auto [deadline, first] = deadlines.try_emplace(call);
  if (first) deadline->second = Seconds() + timeout_ms / 1000;
  if (!waits && due >= deadline->second) return Drop(call);
  if (HasResult(call)) {
    woken.insert(call);
  } else {
    woken.erase(call);
  }
  if (waits || WaitsForTimers(call)) return {.call = call};
  return {.flags = protocol::kIdle, .call = call};
}

protocol::Frame Drop(CallId call) {
  deadlines.erase(call);
  results.erase(call);
  woken.erase(call);
  protocol::Frame frame{.flags = protocol::kDone,
                        .call = call,
                        .argument = DropTimers(call),
                        .promise = DropHostPromises(call)};
  EndHooks(call, frame.argument != 0);
  if (HasOrphans()) frame.flags |= protocol::kOrphans;
  return frame;
}

}  // namespace donky

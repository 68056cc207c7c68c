#include "engine/calls.h"

#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "engine/dropped.h"
#include "engine/handles/handles.h"
#include "engine/host.h"
#include "engine/platform.h"
#include "engine/reader.h"
#include "engine/stop.h"
#include "engine/timers.h"

namespace donky {
namespace {

struct Result {
  v8::Global<v8::Promise> promise;
  Delivery delivery;
};

struct OpenCall {
  // In Seconds(). It is no earlier than the host's, which is the one that
  // counts.
  double deadline;
  // Those of its last turn.
  uint16_t flags;
};

std::map<CallId, OpenCall> open_calls;
// Those that have lost part of a turn, until the host says what becomes of
// them.
std::set<CallId> cut_short;
std::map<CallId, Result> results;
std::set<CallId> woken;

void OnSettled(const CallInfo& info) {
  double call = 0;
  if (Read(info.Data(), &call)) Wake(static_cast<CallId>(call));
}

bool HasResult(CallId call) {
  const v8::Local<v8::Promise> result = ResultOf(call);
  return !result.IsEmpty() && result->State() != v8::Promise::kPending;
}

}  // namespace

void AwaitResult(CallId call, v8::Local<v8::Promise> promise,
                 Delivery delivery) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  Turn::StartWork();
  results[call] = {{isolate, promise}, delivery};
  v8::Local<v8::Function> wake;
  if (NewFunction(OnSettled,
                  v8::Number::New(isolate, static_cast<double>(call)))
          .ToLocal(&wake)) {
    std::ignore = promise->Then(CurrentContext(), wake, wake);
  }
}

bool IsOpen(CallId call) { return open_calls.contains(call); }

bool AnyIsOpen() { return !open_calls.empty(); }

bool AwaitsResult(CallId call) { return results.contains(call); }

v8::Local<v8::Promise> ResultOf(CallId call) {
  const auto found = results.find(call);
  if (found == results.end()) return {};
  return found->second.promise.Get(v8::Isolate::GetCurrent());
}

CallId FirstAwaitingCall() {
  return results.empty() ? 0 : results.begin()->first;
}

void Wake(CallId call) {
  if (call != Turn::Call() && IsOpen(call)) woken.insert(call);
}

CallId FirstWokenCall() { return woken.empty() ? 0 : *woken.begin(); }

Message TakeResult(CallId call) {
  handles::ExchangeAfterJobs();
  if (Stopping() || !HasResult(call)) return {};
  const Result result = std::move(results.extract(call).mapped());
  return EncodeSettled(result.promise.Get(v8::Isolate::GetCurrent()),
                       result.delivery);
}

Message EncodeSettled(v8::Local<v8::Promise> promise, Delivery delivery) {
  if (promise->State() == v8::Promise::kRejected) {
    return EncodeThrown(promise->Result());
  }
  return EncodeReturned(promise->Result(), delivery);
}

protocol::Frame Conclude(CallId call, double timeout_ms, bool* changed) {
  if (changed != nullptr) *changed = true;
  if (open_calls.empty() && !Turn::HasStartedWork()) {
    return {.flags = protocol::kDone, .call = call};
  }
  const bool waits = AwaitsResult(call) || HasHostPromises(call);
  const double due = NextTimerTime(call);
  if (!waits && std::isinf(due)) return Drop(call);
  const auto [entry, first] = open_calls.try_emplace(call);
  auto& [deadline, last_flags] = entry->second;
  if (first) deadline = Seconds() + timeout_ms / 1000;
  if (!waits && due >= deadline) return Drop(call);
  if (HasResult(call)) {
    woken.insert(call);
  } else {
    woken.erase(call);
  }
  const bool timers = WaitsForTimers(call);
  uint16_t flags = waits || timers ? 0 : protocol::kIdle;
  if (timers && std::isinf(deadline)) flags = protocol::kTimers;
  if (changed != nullptr) *changed = flags != last_flags;
  last_flags = flags;
  return {.flags = flags, .call = call};
}

void CutShort(CallId call) { cut_short.insert(call); }

protocol::Frame Detach(CallId call) {
  results.erase(call);
  open_calls[call].deadline = INFINITY;
  if (cut_short.erase(call) != 0) EndHooks(call, true);
  protocol::Frame frame = Conclude(call, 0);
  frame.argument += TakeClearedIntervals();
  if (HasOrphans()) frame.flags |= protocol::kOrphans;
  return frame;
}

void ExtendDeadlines(double seconds) {
  for (auto& [id, call] : open_calls) call.deadline += seconds;
}

void RenewDeadline(CallId call, double seconds) {
  const auto found = open_calls.find(call);
  if (found == open_calls.end()) return;
  double& deadline = found->second.deadline;
  deadline = std::fmax(deadline, Seconds() + seconds);
}

protocol::Frame Drop(CallId call) {
  open_calls.erase(call);
  cut_short.erase(call);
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

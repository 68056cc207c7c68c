#include "engine/runner.h"

#include <algorithm>
#include <cmath>

#include "engine/callers.h"
#include "engine/compile.h"
#include "engine/error-fields.h"
#include "engine/globals.h"
#include "engine/host.h"
#include "engine/jobs.h"
#include "engine/parts.h"
#include "engine/reader.h"
#include "engine/reseed.h"
#include "engine/results.h"
#include "engine/shared-buffer.h"
#include "engine/stop.h"
#include "engine/timers.h"
#include "engine/workers.h"

namespace donky {
namespace {

MaybeValue Define(Value with_fetch, Value given) {
  v8::Local<v8::Object> globals;
  if (with_fetch->IsTrue()) InstallFetch();
  if (!Read(given, &globals) ||
      !CopyProperties(globals, CurrentContext()->Global())) {
    return {};
  }
  return v8::Undefined(v8::Isolate::GetCurrent());
}

MaybeValue Eval(Value text, Value details) {
  Source source;
  if (!Read(text, &source.text) ||
      !ReadElements(details, &source.name, &source.cache)) {
    return {};
  }
  return RunScript(source);
}

MaybeValue Run(uint32_t request, uint64_t argument, Message message) {
  if (request == protocol::kCall) {
    std::string name;
    List<v8::Value> arguments;
    if (!DecodeCall(BytesOf(message), &name, &arguments)) return {};
    message = {};
    return CallByName(name, arguments);
  }
  Value first;
  Value second;
  if (!Decode(BytesOf(message), &first, &second)) return {};
  message = {};
  if (request == protocol::kDefine) return Define(first, second);
  if (request == protocol::kEval) return Eval(first, second);
  if (request == protocol::kShare) return ShareRegion(argument, first, second);
  String name;
  List<v8::Value> arguments;
  if (!Read(first, &name) || !Read(second, &arguments)) return {};
  return CallPart(request == protocol::kLoad ? "modules" : "isolate", name,
                  arguments);
}

void RunJobsUnlessNested() {
  if (!Turn::IsNested()) RunJobs();
}

// A call's first turn.
Message Start(uint32_t request, uint64_t argument, Message message) {
  const bool discard = argument != 0;
  Value value;
  bool returned = false;
  {
    const v8::TryCatch caught(v8::Isolate::GetCurrent());
    returned = Run(request, argument, std::move(message)).ToLocal(&value);
    if (!returned) value = caught.Exception();
  }
  if (Stopping()) return {};
  v8::Local<v8::Promise> promise;
  const bool promised = returned && Is(value, &promise);
  if (promised) MarkAsHandled(promise);
  RunJobsUnlessNested();
  if (!returned) return EncodeThrown(value);
  if (!promised) {
    return discard ? EncodeTag(protocol::kReturned) : EncodeReturned(value);
  }
  if (promise->State() != v8::Promise::kPending) {
    return EncodeSettled(promise, discard);
  }
  AwaitResult(Turn::Call(), promise, discard);
  return EncodeTag(protocol::kPending);
}

void RunDueTimers(CallId call) {
  const double now = Seconds();
  RunJobs();
  while (!Stopping() && RunTimer(call, now)) RunJobs();
}

void Drop(CallId call) {
  DropTimers(call);
  DropHostPromises(call);
  DropResult(call);
  if (!Stopping()) return;
  if (!Turn::IsNested()) DiscardJobs();
  EndStop();
}

uint64_t DelayOf(CallId call) {
  constexpr double kLongestSeconds = 1e9;
  // One of V8's tasks may have come due since the outcome was made.
  if (HasResult(call)) return 1;
  double time = NextTimerTime(call);
  if (AwaitsResult(call)) time = std::min(time, NextJobTime());
  if (std::isinf(time)) return 0;
  const double delay = std::clamp(time - Seconds(), 0.0, kLongestSeconds);
  return 1 + static_cast<uint64_t>(delay * 1e6);
}

Message RunTurn(uint32_t request, uint64_t argument, Message message) {
  const CallId call = Turn::Call();
  if (request == protocol::kResume) {
    RunDueTimers(call);
  } else if (request == protocol::kSettle) {
    SettleHostPromise(argument, message);
    message = {};
    RunJobs();
  } else {
    return Start(request, argument, std::move(message));
  }
  return TakeResult(call);
}

donky_words Answer(uint32_t request, uint64_t argument, Message message) {
  const CallId call = Turn::Call();
  if (request == protocol::kDrop || request == protocol::kReseed ||
      request == protocol::kRest) {
    if (request == protocol::kRest) workers::Rest();
    if (request == protocol::kDrop) Drop(call);
    if (request == protocol::kReseed) Reseed();
    return Send(EncodeTag(protocol::kReturned));
  }
  Message outcome;
  if (!Stopping()) outcome = RunTurn(request, argument, std::move(message));
  // A getter of the result may have queued some.
  RunJobsUnlessNested();
  donky_words words{};
  if (Stopping()) {
    v8::Isolate::GetCurrent()->CancelTerminateExecution();
    words.word[protocol::kStoppedWord] = 1;
  } else {
    words = Send(outcome);
    words.word[protocol::kDelayWord] = DelayOf(call);
  }
  return words;
}

}  // namespace

void Serve(uint32_t request, donky_words* words) {
  const v8::HandleScope handles(v8::Isolate::GetCurrent());
  const Turn turn(words->word[1]);
  *words = Answer(request, words->word[2], Receive(*words));
}

}  // namespace donky

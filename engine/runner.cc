#include "engine/runner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "engine/compile.h"
#include "engine/error-fields.h"
#include "engine/globals.h"
#include "engine/host.h"
#include "engine/jobs.h"
#include "engine/parts.h"
#include "engine/plain-values.h"
#include "engine/reseed.h"
#include "engine/results.h"
#include "engine/shared-buffer.h"
#include "engine/stop.h"
#include "engine/timers.h"
#include "engine/workers.h"

namespace donky {
namespace {

using MaybeValue = v8::MaybeLocal<v8::Value>;

// For each name that has been called, a function that calls it.
std::map<std::string, v8::Global<v8::Function>, std::less<>> callers;

// Through compiled code, because a top-level `const` is no property of the
// global object, and so that a method gets its `this`. The host has checked the
// name.
MaybeValue Call(std::string_view name, std::span<Value> arguments) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Context> context = CurrentContext();
  auto known = callers.find(name);
  if (known == callers.end()) {
    v8::ScriptCompiler::Source source(
        Text("return " + std::string(name) + "(...arguments)"),
        v8::ScriptOrigin(Text("donky:call")));
    v8::Local<v8::Function> caller;
    if (!v8::ScriptCompiler::CompileFunction(context, &source)
             .ToLocal(&caller)) {
      return {};
    }
    known = callers.try_emplace(std::string(name), isolate, caller).first;
  }
  return known->second.Get(isolate)->Call(
      isolate, context, v8::Undefined(isolate),
      static_cast<int>(arguments.size()), arguments.data());
}

MaybeValue Call(Value name, Value arguments) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  v8::LocalVector<v8::Value> list = ElementsOf(arguments);
  return Call(*v8::String::Utf8Value(isolate, name), list);
}

MaybeValue Run(uint32_t request, uint64_t argument, Message message) {
  if (PlainCall call; request == protocol::kCall && call.Read(message)) {
    return Call(call.name(), call.arguments());
  }
  Value first;
  Value second;
  if (!Decode(message, &first, &second)) return {};
  message = {};
  switch (request) {
    case protocol::kEval:
      return RunScript({ElementOf(second, 0), first, ElementOf(second, 1)});
    case protocol::kCall:
      return Call(first, second);
    case protocol::kLoad:
      return CallPart("modules", first, second);
    case protocol::kIsolate:
      return CallPart("isolate", first, second);
    case protocol::kShare:
      return ShareRegion(argument, first, second);
    default:
      if (first->IsTrue()) InstallFetch();
      if (!CopyProperties(second.As<v8::Object>(),
                          CurrentContext()->Global())) {
        return {};
      }
      return v8::Undefined(v8::Isolate::GetCurrent());
  }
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
  const bool promised = returned && value->IsPromise();
  if (promised) MarkAsHandled(value.As<v8::Promise>());
  RunJobsUnlessNested();
  if (!returned) return EncodeThrown(value);
  if (!promised) {
    return discard ? EncodeTag(protocol::kReturned) : EncodeReturned(value);
  }
  const v8::Local<v8::Promise> promise = value.As<v8::Promise>();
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

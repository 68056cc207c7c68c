#include "engine/results.h"

#include <map>
#include <tuple>

#include "engine/reader.h"
#include "engine/stop.h"

namespace donky {
namespace {

struct Result {
  v8::Global<v8::Promise> promise;
  bool discard;
};

std::map<CallId, Result> results;

void OnSettled(const CallInfo& info) {
  double call = 0;
  if (Read(info.Data(), &call)) Wake(static_cast<CallId>(call));
}

}  // namespace

void AwaitResult(CallId call, v8::Local<v8::Promise> promise, bool discard) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  results[call] = {{isolate, promise}, discard};
  v8::Local<v8::Function> wake;
  if (NewFunction(OnSettled,
                  v8::Number::New(isolate, static_cast<double>(call)))
          .ToLocal(&wake)) {
    std::ignore = promise->Then(CurrentContext(), wake, wake);
  }
}

bool AwaitsResult(CallId call) { return results.contains(call); }

bool HasResult(CallId call) {
  const auto found = results.find(call);
  return found != results.end() &&
         found->second.promise.Get(v8::Isolate::GetCurrent())->State() !=
             v8::Promise::kPending;
}

void Wake(CallId call) {
  if (call != Turn::Call() && AwaitsResult(call) && !Stopping()) {
    CallHost(protocol::kWake, {}, call);
  }
}

Message TakeResult(CallId call) {
  if (!HasResult(call)) return EncodeTag(protocol::kPending);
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

void DropResult(CallId call) { results.erase(call); }

}  // namespace donky

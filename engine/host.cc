#include "engine/host.h"

#include <map>
#include <ranges>
#include <tuple>

#include "engine/dropped.h"
#include "engine/reader.h"
#include "engine/runner.h"
#include "engine/stop.h"

namespace donky {
namespace {

using Resolver = v8::Local<v8::Promise::Resolver>;
// A call, and the number of one of its promises.
using Key = std::pair<CallId, uint64_t>;

struct Invocation {
  uint64_t function;
  Message arguments;
};

struct Pending {
  v8::Global<v8::Promise::Resolver> resolver;
  v8::Global<v8::FixedArray> caller;

  HostPromise Get() const {
    v8::Isolate* isolate = v8::Isolate::GetCurrent();
    return {resolver.Get(isolate)->GetPromise(), caller.Get(isolate)};
  }
};

struct Answer {
  enum : uint8_t { kReturned, kThrew, kPromised, kRefused, kStopped } kind;
  Value value;
};

constexpr auto kConsole = static_cast<uint32_t>(protocol::Service::kConsole);
constexpr auto kLastService =
    static_cast<uint32_t>(protocol::Service::kTimeLeft);

uint64_t last_promise = 0;
std::map<Key, Pending> promises;
// What the host had no room for. It waits here, in the tenant's own memory.
std::map<Key, Invocation> backlog;

template <typename Map>
auto RangeOf(Map& map, CallId call) {
  return std::ranges::subrange(map.lower_bound({call, 0}),
                               map.lower_bound({call + 1, 0}));
}

Answer AnswerOf(const Request& request) {
  if ((request.frame.flags & protocol::kPromised) != 0)
    return {Answer::kPromised};
  if ((request.frame.flags & protocol::kRefused) != 0)
    return {Answer::kRefused};
  if (request.message.empty())
    return {Answer::kReturned, v8::Undefined(v8::Isolate::GetCurrent())};
  Value tag;
  Value value;
  uint32_t outcome = 0;
  const v8::TryCatch caught(v8::Isolate::GetCurrent());
  if (!Decode(request.message, &tag, &value) || !Read(tag, &outcome)) {
    return {Stopping() ? Answer::kStopped : Answer::kThrew, caught.Exception()};
  }
  return {outcome == protocol::kReturned ? Answer::kReturned : Answer::kThrew,
          value};
}

Answer Invoke(const Invocation& invocation, const Key& key, bool behind) {
  const protocol::Frame frame{
      .kind = protocol::kInvoke,
      .flags = static_cast<uint16_t>(behind ? protocol::kBehind : 0),
      .call = key.first,
      .argument = invocation.function,
      .promise = key.second};
  if (const auto request = Ask(frame, BytesOf(invocation.arguments))) {
    const Answer answer = AnswerOf(*request);
    if (!Stopping()) return answer;
  }
  StopScript();
  return {Answer::kStopped};
}

// V8 looks for `then` on an object that resolves a promise, and would hand the
// host's answer to one that a script has put on a prototype.
void Fulfil(Resolver resolver, Value value) {
  const v8::Local<v8::Context> context = CurrentContext();
  const String then = Text("then");
  v8::Local<v8::Object> object;
  const bool hidden =
      Is(value, &object) &&
      !object->HasOwnProperty(context, then).FromMaybe(true) &&
      object
          ->CreateDataProperty(context, then,
                               v8::Undefined(v8::Isolate::GetCurrent()))
          .FromMaybe(false);
  std::ignore = resolver->Resolve(context, value);
  if (hidden) std::ignore = object->Delete(context, then);
}

void Settle(const Key& key, const Answer& answer) {
  if (answer.kind != Answer::kReturned && answer.kind != Answer::kThrew) return;
  const auto entry = promises.extract(key);
  if (entry.empty()) return;
  const Resolver resolver =
      entry.mapped().resolver.Get(v8::Isolate::GetCurrent());
  if (answer.kind == Answer::kReturned) {
    Fulfil(resolver, answer.value);
  } else {
    PlaceRejection(entry.mapped().Get(), answer.value);
    std::ignore = resolver->Reject(CurrentContext(), answer.value);
  }
}

void CallHostFunction(const CallInfo& info) {
  v8::Isolate* isolate = info.GetIsolate();
  double function = 0;
  if (!Read(info.Data(), &function) ||
      (function != kConsole && !Turn::MayStartWork()))
    return;
  std::optional<Message> message = EncodeArguments(info);
  if (!message) {
    if (Stopping()) StopScript();
    return;
  }
  Invocation invocation{static_cast<uint64_t>(function), std::move(*message)};
  const Key key{Turn::Owner(), ++last_promise};
  const auto [outcome, value] =
      Invoke(invocation, key,
             !backlog.empty() && !RangeOf(backlog, key.first).empty());
  Resolver resolver;
  if (outcome == Answer::kReturned) {
    info.GetReturnValue().Set(value);
  } else if (outcome == Answer::kThrew) {
    isolate->ThrowException(value);
  } else if (outcome != Answer::kStopped &&
             v8::Promise::Resolver::New(CurrentContext()).ToLocal(&resolver)) {
    Turn::StartWork();
    Pending& pending = promises[key];
    pending.resolver.Reset(isolate, resolver);
    // The runtime awaits its services, and makes its own errors.
    if (function > kLastService) pending.caller.Reset(isolate, CallerFrame());
    if (outcome == Answer::kRefused) backlog[key] = std::move(invocation);
    info.GetReturnValue().Set(resolver->GetPromise());
  }
}

void SendBacklog(CallId call) {
  while (!Stopping() && !RangeOf(backlog, call).empty()) {
    const v8::HandleScope handles(v8::Isolate::GetCurrent());
    auto entry = backlog.extract(RangeOf(backlog, call).begin());
    const Answer answer = Invoke(entry.mapped(), entry.key(), false);
    if (answer.kind == Answer::kRefused || answer.kind == Answer::kStopped) {
      backlog.insert(std::move(entry));
      return;
    }
    Settle(entry.key(), answer);
  }
}

}  // namespace

v8::MaybeLocal<v8::Function> NewHostFunction(double number) {
  if (!(number >= 0 && number < 0x1p53)) {
    ThrowRangeError("The host has no such function.");
    return {};
  }
  return NewFunction(CallHostFunction,
                     v8::Number::New(v8::Isolate::GetCurrent(), number));
}

void SettleHostPromise(Request request) {
  if (request.frame.kind == protocol::kSettle) {
    Settle({Turn::Call(), request.frame.argument}, AnswerOf(request));
    request.storage = {};
  }
  SendBacklog(Turn::Call());
}

bool HasHostPromises(CallId call) { return !RangeOf(promises, call).empty(); }

std::vector<HostPromise> HostPromisesOf(CallId call, size_t most) {
  std::vector<HostPromise> found;
  for (const auto& [key, pending] : RangeOf(promises, call)) {
    if (found.size() == most) break;
    found.push_back(pending.Get());
  }
  return found;
}

uint64_t DropHostPromises(CallId call) {
  uint64_t lost = 0;
  const auto dropped = RangeOf(promises, call);
  for (auto& [key, pending] : dropped) {
    const v8::HandleScope handles(v8::Isolate::GetCurrent());
    if (backlog.erase(key) != 0 || pending.Get().promise->HasHandler()) ++lost;
    AddOrphan(std::move(pending.resolver));
  }
  promises.erase(dropped.begin(), dropped.end());
  return lost;
}

void ReportUncaught(Value thrown) {
  // The host knows that the work was dropped.
  if (Turn::Is(Turn::kCleanUp)) return;
  const Message outcome = EncodeThrown(thrown);
  Ask({.kind = protocol::kUncaught, .call = Turn::Call()}, BytesOf(outcome));
}

}  // namespace donky

#include "engine/host.h"

#include <map>
#include <tuple>

#include "engine/reader.h"
#include "engine/stop.h"

namespace donky {
namespace {

using Resolver = v8::Local<v8::Promise::Resolver>;
// A call, and the number of one of its promises.
using Key = std::pair<CallId, uint64_t>;

struct Invocation {
  uint32_t function;
  Message arguments;
};

struct Answer {
  protocol::Outcome outcome;
  Value value;
};

uint64_t last_promise = 0;
std::map<Key, v8::Global<v8::Promise::Resolver>> promises;
// What the host had no room for. It waits here, in the tenant's own memory.
std::map<Key, Invocation> backlog;

Answer AnswerOf(const Message& message) {
  if (message.size == 0) {
    return {protocol::kThrew,
            v8::Exception::RangeError(
                Text("Maximum call stack size exceeded in the host"))};
  }
  Value tag;
  Value value;
  uint32_t outcome = 0;
  const v8::TryCatch caught(v8::Isolate::GetCurrent());
  if (!Decode(BytesOf(message), &tag, &value) || !Read(tag, &outcome)) {
    return {Stopping() ? protocol::kStopped : protocol::kThrew,
            caught.Exception()};
  }
  return {static_cast<protocol::Outcome>(outcome), value};
}

Answer Invoke(const Invocation& invocation, const Key& key) {
  Answer answer{protocol::kStopped};
  if (!Stopping()) {
    answer = AnswerOf(CallHost(protocol::kFunction, invocation.arguments,
                               key.first, invocation.function, key.second));
  }
  if (answer.outcome != protocol::kStopped && !Stopping()) return answer;
  StopScript();
  return {protocol::kStopped};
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
  if (answer.outcome != protocol::kReturned &&
      answer.outcome != protocol::kThrew) {
    return;
  }
  const auto entry = promises.extract(key);
  if (entry.empty()) return;
  const Resolver resolver = entry.mapped().Get(v8::Isolate::GetCurrent());
  if (answer.outcome == protocol::kReturned) {
    Fulfil(resolver, answer.value);
  } else {
    std::ignore = resolver->Reject(CurrentContext(), answer.value);
  }
}

void CallHostFunction(const CallInfo& info) {
  v8::Isolate* isolate = info.GetIsolate();
  uint32_t function = 0;
  if (!Read(info.Data(), &function)) return;
  std::optional<Message> message = EncodeArguments(info);
  if (!message) {
    if (Stopping()) StopScript();
    return;
  }
  Invocation invocation{function, std::move(*message)};
  const Key key{Turn::Owner(), ++last_promise};
  const auto [outcome, value] = Invoke(invocation, key);
  Resolver resolver;
  if (outcome == protocol::kReturned) {
    info.GetReturnValue().Set(value);
  } else if (outcome == protocol::kThrew) {
    isolate->ThrowException(value);
  } else if (outcome != protocol::kStopped &&
             v8::Promise::Resolver::New(CurrentContext()).ToLocal(&resolver)) {
    promises[key].Reset(isolate, resolver);
    if (outcome == protocol::kBusy) backlog[key] = std::move(invocation);
    info.GetReturnValue().Set(resolver->GetPromise());
  }
}

void SendBacklog(CallId call) {
  while (!Stopping()) {
    const auto next = backlog.lower_bound({call, 0});
    if (next == backlog.end() || next->first.first != call) return;
    const v8::HandleScope handles(v8::Isolate::GetCurrent());
    auto entry = backlog.extract(next);
    const Answer answer = Invoke(entry.mapped(), entry.key());
    if (answer.outcome == protocol::kBusy) {
      backlog.insert(std::move(entry));
      return;
    }
    Settle(entry.key(), answer);
  }
}

}  // namespace

v8::MaybeLocal<v8::Function> NewHostFunction(uint32_t number) {
  return NewFunction(CallHostFunction, v8::Integer::NewFromUnsigned(
                                           v8::Isolate::GetCurrent(), number));
}

void SettleHostPromise(uint64_t promise, const Message& outcome) {
  Settle({Turn::Call(), promise}, AnswerOf(outcome));
  SendBacklog(Turn::Call());
}

void DropHostPromises(CallId call) {
  const Key first{call, 0};
  const Key end{call + 1, 0};
  promises.erase(promises.lower_bound(first), promises.lower_bound(end));
  backlog.erase(backlog.lower_bound(first), backlog.lower_bound(end));
}

void ReportUncaught(Value thrown) {
  const Message outcome = EncodeThrown(thrown);
  if (!Stopping()) CallHost(protocol::kUncaught, outcome);
}

}  // namespace donky

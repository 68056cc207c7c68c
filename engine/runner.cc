#include "engine/runner.h"

#include <string>
#include <tuple>

#include "engine/host.h"

namespace donky {
namespace {

// A syntax error has no frame in the script, so it is given one.
void AddPosition(const v8::TryCatch& caught, Value filename) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Context> context = CurrentContext();
  const v8::Local<v8::Message> message = caught.Message();
  const v8::Local<v8::Object> error = caught.Exception().As<v8::Object>();
  if (message.IsEmpty() || !caught.Exception()->IsNativeError()) return;
  const std::string position =
      std::string("\n    at ") + *v8::String::Utf8Value(isolate, filename) +
      ":" + std::to_string(message->GetLineNumber(context).FromMaybe(0)) + ":" +
      std::to_string(message->GetStartColumn() + 1);
  const v8::TryCatch ignored(isolate);
  v8::Local<v8::String> summary;
  if (error->ToString(context).ToLocal(&summary)) {
    std::ignore =
        error->Set(context, Text("stack"),
                   v8::String::Concat(isolate, summary, Text(position)));
  }
}

}  // namespace

Runner::Runner(v8::Isolate* isolate, Platform* platform)
    : isolate_(isolate),
      platform_(platform),
      callers_(isolate, v8::Map::New(isolate)),
      unhandled_(isolate, v8::Set::New(isolate)) {}

Message Runner::Serve(uint32_t request, Message message) {
  const v8::HandleScope handles(isolate_);
  // Under a host function, a script is in the middle of a turn. Its jobs wait.
  const bool outermost = depth_++ == 0;
  bool discard = false;
  auto [outcome, value] = Run(request, std::move(message), &discard);
  const bool promised = outcome == protocol::kReturned && value->IsPromise();
  if (promised) {
    value.As<v8::Promise>()->MarkAsHandled();
    std::ignore = unhandled_.Get(isolate_)->Delete(CurrentContext(), value);
  }
  if (outermost) RunJobs();
  if (promised) {
    const v8::Local<v8::Promise> promise = value.As<v8::Promise>();
    if (promise->State() == v8::Promise::kPending) {
      outcome = protocol::kPending;
    } else {
      if (promise->State() == v8::Promise::kRejected)
        outcome = protocol::kThrew;
      value = promise->Result();
    }
  }

  Message reply;
  if (outcome == protocol::kThrew) {
    reply = EncodeThrown(value);
  } else if (discard) {
    reply = EncodeReturned(v8::Undefined(isolate_));
  } else if (outcome == protocol::kReturned) {
    reply = EncodeReturned(value);
  } else {
    reply = EncodeTag(outcome);
  }
  if (outermost) ReportRejections();
  depth_--;
  return reply;
}

Runner::Result Runner::Run(uint32_t request, Message message, bool* discard) {
  const v8::TryCatch caught(isolate_);
  Value in[3];
  const bool decoded = Decode(message, in);
  message = {};
  v8::MaybeLocal<v8::Value> result;
  if (!decoded) return {protocol::kThrew, caught.Exception()};
  if (request == protocol::kEval) {
    *discard = in[2]->IsTrue();
    result = Eval(in[0], in[1]);
  } else if (request == protocol::kCall) {
    result = Call(in[0], in[1]);
  } else if (CopyProperties(in[0].As<v8::Object>(),
                            CurrentContext()->Global())) {
    result = v8::Undefined(isolate_);
  }
  if (result.IsEmpty()) return {protocol::kThrew, caught.Exception()};
  return {protocol::kReturned, result.ToLocalChecked()};
}

v8::MaybeLocal<v8::Value> Runner::Eval(Value source, Value filename) {
  v8::ScriptOrigin origin(filename);
  v8::Local<v8::Script> script;
  {
    v8::TryCatch caught(isolate_);
    if (!v8::Script::Compile(CurrentContext(), source.As<v8::String>(), &origin)
             .ToLocal(&script)) {
      AddPosition(caught, filename);
      caught.ReThrow();
      return {};
    }
  }
  return script->Run(CurrentContext());
}

// Through compiled code, because a top-level `const` is no property of the
// global object, and so that a method gets its `this`. The host has checked the
// name.
v8::MaybeLocal<v8::Value> Runner::Call(Value name, Value arguments) {
  const v8::Local<v8::Context> context = CurrentContext();
  const v8::Local<v8::Map> callers = callers_.Get(isolate_);
  Value caller;
  if (!callers->Get(context, name).ToLocal(&caller)) return {};
  if (caller->IsUndefined()) {
    v8::ScriptCompiler::Source source(
        v8::String::Concat(isolate_,
                           v8::String::Concat(isolate_, Text("return "),
                                              name.As<v8::String>()),
                           Text("(...arguments[0])")),
        v8::ScriptOrigin(Text("donky:call")));
    if (!v8::ScriptCompiler::CompileFunction(context, &source)
             .ToLocal(&caller) ||
        callers->Set(context, name, caller).IsEmpty()) {
      return {};
    }
  }
  return caller.As<v8::Function>()->Call(context, v8::Undefined(isolate_), 1,
                                         &arguments);
}

void Runner::RunJobs() {
  do {
    isolate_->PerformMicrotaskCheckpoint();
  } while (platform_->RunTask());
}

void Runner::OnRejection(const v8::PromiseRejectMessage& event) {
  const v8::HandleScope handles(isolate_);
  const v8::TryCatch ignored(isolate_);
  const v8::Local<v8::Set> unhandled = unhandled_.Get(isolate_);
  if (event.GetEvent() == v8::kPromiseRejectWithNoHandler) {
    std::ignore = unhandled->Add(CurrentContext(), event.GetPromise());
  } else if (event.GetEvent() == v8::kPromiseHandlerAddedAfterReject) {
    std::ignore = unhandled->Delete(CurrentContext(), event.GetPromise());
  }
}

void Runner::ReportRejections() {
  const v8::Local<v8::Set> unhandled = unhandled_.Get(isolate_);
  if (unhandled->Size() == 0) return;
  const v8::Local<v8::Array> promises = unhandled->AsArray();
  unhandled->Clear();
  for (uint32_t i = 0; i < promises->Length(); ++i) {
    const v8::HandleScope handles(isolate_);
    const Value promise = promises->Get(CurrentContext(), i).ToLocalChecked();
    ReportRejection(promise.As<v8::Promise>()->Result());
  }
}

}  // namespace donky

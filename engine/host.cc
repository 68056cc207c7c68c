#include "engine/host.h"

namespace donky {
namespace {

// runtime/console.ts, bundled. It declares `runtime`.
constexpr char kConsoleSource[] = {
#embed "engine/console.js"
};

Message CallHost(protocol::HostCall call, const Message& message) {
  donky_words words = Send(message);
  donky_call_host(call, &words);
  return Receive(words);
}

void Throw(Value thrown, Value fields) {
  if (thrown->IsNativeError()) {
    const v8::Local<v8::Object> error = thrown.As<v8::Object>();
    // The host never sends its stack. This gives it the script's.
    if (!CopyProperties(fields.As<v8::Object>(), error) ||
        v8::Exception::CaptureStackTrace(CurrentContext(), error).IsNothing()) {
      return;
    }
  }
  v8::Isolate::GetCurrent()->ThrowException(thrown);
}

void CallHostFunction(const v8::FunctionCallbackInfo<v8::Value>& info) {
  v8::Isolate* isolate = info.GetIsolate();
  v8::LocalVector<v8::Value> arguments(isolate);
  for (int i = 0; i < info.Length(); ++i) arguments.push_back(info[i]);
  const std::optional<Message> request =
      Encode(info.Data().As<v8::Uint32>()->Value(),
             {v8::Array::New(isolate, arguments.data(), arguments.size())});
  if (!request) return;
  if (request->size > protocol::kMaxMessageSize) {
    isolate->ThrowException(v8::Exception::RangeError(
        Text("The arguments of a host function take more than 128 MiB.")));
    return;
  }
  Value outcome[3];
  const Message answer = CallHost(protocol::kFunction, *request);
  if (answer.size == 0) {
    isolate->ThrowException(v8::Exception::RangeError(
        Text("Maximum call stack size exceeded in the host")));
    return;
  }
  if (!Decode(answer, outcome)) return;
  if (outcome[0].As<v8::Uint32>()->Value() == protocol::kReturned) {
    info.GetReturnValue().Set(outcome[1]);
  } else {
    Throw(outcome[1], outcome[2]);
  }
}

void LoadConsole(v8::Local<v8::Name> /*name*/,
                 const v8::PropertyCallbackInfo<v8::Value>& info) {
  v8::Isolate* isolate = info.GetIsolate();
  const v8::Local<v8::Context> context = CurrentContext();
  v8::ScriptCompiler::Source source(
      v8::String::Concat(isolate, Text({kConsoleSource, sizeof kConsoleSource}),
                         Text("return runtime.createConsole(arguments[0])")),
      v8::ScriptOrigin(Text("donky:console")));
  v8::Local<v8::Function> create;
  Value emit;
  Value console;
  if (v8::ScriptCompiler::CompileFunction(context, &source).ToLocal(&create) &&
      NewHostFunction(protocol::kConsoleFunction).ToLocal(&emit) &&
      create->Call(context, v8::Undefined(isolate), 1, &emit)
          .ToLocal(&console)) {
    info.GetReturnValue().Set(console);
  }
}

}  // namespace

v8::MaybeLocal<v8::Function> NewHostFunction(uint32_t number) {
  return v8::Function::New(
      CurrentContext(), CallHostFunction,
      v8::Integer::NewFromUnsigned(v8::Isolate::GetCurrent(), number), 0,
      v8::ConstructorBehavior::kThrow);
}

void InstallConsole() {
  const v8::Local<v8::Context> context = CurrentContext();
  context->Global()
      ->SetLazyDataProperty(context, Text("console"), LoadConsole, {},
                            v8::DontEnum)
      .Check();
}

void ReportRejection(Value reason) {
  CallHost(protocol::kRejection, EncodeThrown(reason));
}

}  // namespace donky

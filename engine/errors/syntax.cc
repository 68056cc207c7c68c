#include "engine/errors/syntax.h"

#include <tuple>

#include "engine/errors/moved.h"
#include "engine/errors/script-name.h"
#include "engine/errors/stacks.h"
#include "engine/parts.h"
#include "engine/reader.h"
#include "engine/stop.h"

namespace donky {
namespace {

// `fields` are as AddPosition() lists them.
Value StackOf(Value fields) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  String head;
  String compiled_name;
  v8::call_sites::Site site{.function_name = v8::Undefined(isolate)};
  if (!ReadElements(fields, &head, &site.script_name, &compiled_name,
                    &site.source, &site.source_map_url, &site.line_offset,
                    &site.place.line, &site.place.column)) {
    return v8::Undefined(isolate);
  }
  const String stack = v8::String::Concat(
      isolate, head, Text("\n    at " + LocationOf(site, compiled_name)));
  return stack.IsEmpty() ? head : stack;
}

void GetStack(v8::Local<v8::Name> /*name*/,
              const v8::PropertyCallbackInfo<v8::Value>& info) {
  info.GetReturnValue().Set(StackOf(ValueOf(info.DataV2())));
  if (Stopping()) StopScript();
}

}  // namespace

void AddPosition(const v8::TryCatch& caught) {
  if (Stopping()) return;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Context> context = CurrentContext();
  const v8::Local<v8::Message> message = caught.Message();
  const Value thrown = caught.Exception();
  v8::Local<v8::Object> error;
  if (message.IsEmpty() || !thrown->IsNativeError() || !Is(thrown, &error)) {
    return;
  }
  const v8::TryCatch ignored(isolate);
  String text;
  String source;
  String name;
  // Running out of stack has no place in the text, but that of the caller.
  if (!Read(error->Get(context, Text("message")), &text) ||
      !message->GetSource(context).ToLocal(&source) ||
      !Is(message->GetScriptResourceName(), &name) ||
      IsRuntimeScript(Utf8(name))) {
    return;
  }
  // A script can change the error's `name` and `toString`, but not this name.
  const String head = v8::String::Concat(
      isolate, Text(Utf8(error->GetConstructorName()) + ": "), text);
  if (head.IsEmpty()) return;
  const int offset = message->GetScriptOrigin().LineOffset();
  const int line = message->GetLineNumber(context).FromMaybe(0) - 1 - offset;
  const bool has_map =
      !IsIsolateLayer() && Mentions(source, "sourceMappingURL=");
  const String compiled_name =
      has_map && Mentions(source, "sourceURL=")
          ? CompiledNameOf(message->GetScriptOrigin().ScriptId())
          : name;
  Value fields[] = {head,
                    name,
                    compiled_name,
                    source,
                    v8::Boolean::New(isolate, has_map),
                    v8::Integer::New(isolate, offset),
                    v8::Integer::New(isolate, line),
                    v8::Integer::New(isolate, message->GetStartColumn())};
  const Value list = v8::Array::New(isolate, fields, std::size(fields));
  // The loader tries formats in turn, so most such errors are never read.
  std::ignore = has_map
                    ? error->SetLazyDataProperty(context, Text("stack"),
                                                 GetStack, list, v8::DontEnum)
                    : error->Set(context, Text("stack"), StackOf(list));
}

}  // namespace donky

#include "engine/parts.h"

#include <algorithm>

#include "engine/natives.h"
#include "engine/reader.h"
#include "engine/stop.h"
#include "engine/warm-up.h"

namespace donky {
namespace {

// V8 reads the text in place, from pages that all domains share.
class EmbeddedText final : public v8::String::ExternalOneByteStringResource {
 public:
  explicit EmbeddedText(std::span<const char> text) : text_(text) {}

  const char* data() const override { return text_.data(); }
  size_t length() const override { return text_.size(); }

 private:
  std::span<const char> text_;
};

struct Part {
  std::string_view name;
  std::span<const char> text;
  v8::Global<v8::Object> exports;
};

// Defines `sealed_parts` and `private_parts`. Each text is a bundle in ASCII,
// and the body of a function of `engine`.
#include "engine/part-table.inc"

v8::Global<v8::Context> tenant_context;
v8::Global<v8::Context> private_context;
bool is_isolate_layer = false;

// Runs a part in the current context, and returns its exports.
MaybeValue Run(std::string_view name, std::span<const char> text,
               Value natives) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Context> context = CurrentContext();
  // NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): V8 owns the text.
  v8::ScriptCompiler::Source source(
      v8::String::NewExternalOneByte(isolate, new EmbeddedText(text))
          .ToLocalChecked(),
      v8::ScriptOrigin(
          v8::String::Concat(isolate, Text("donky:"), Text(name))));
  // NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
  String parameter = Text("engine");
  v8::Local<v8::Function> body;
  if (!v8::ScriptCompiler::CompileFunction(context, &source, 1, &parameter)
           .ToLocal(&body)) {
    return {};
  }
  return body->Call(context, v8::Undefined(isolate), 1, &natives);
}

MaybeValue ExportIn(const v8::Global<v8::Context>& home, std::span<Part> parts,
                    std::string_view part, Value name) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const auto found = std::ranges::find(parts, part, &Part::name);
  if (found == parts.end()) {
    ThrowTypeError("The runtime has no such part.");
    return {};
  }
  if (found->exports.IsEmpty()) {
    warm_up::OnPartLoaded(found->name);
    Value natives;
    {
      const v8::Context::Scope entered(tenant_context.Get(isolate));
      if (!Natives().ToLocal(&natives)) return {};
    }
    const v8::Context::Scope entered(home.Get(isolate));
    v8::Local<v8::Object> exports;
    if (!Read(Run(part, found->text, natives), &exports)) return {};
    found->exports.Reset(isolate, exports);
  }
  return found->exports.Get(isolate)->Get(CurrentContext(), name);
}

}  // namespace

void InstallParts() {
  tenant_context.Reset(v8::Isolate::GetCurrent(), CurrentContext());
}

bool IsIsolateLayer() { return is_isolate_layer; }

bool IsPrivatePart(std::string_view name) {
  return std::ranges::count(private_parts, name, &Part::name) != 0;
}

MaybeValue ExportOf(std::string_view part, Value name) {
  return ExportIn(tenant_context, sealed_parts, part, name);
}

MaybeValue PrivateExportOf(std::string_view part, Value name) {
  if (private_context.IsEmpty()) {
    v8::Isolate* isolate = v8::Isolate::GetCurrent();
    const v8::Local<v8::Context> context = v8::Context::New(isolate);
    if (context.IsEmpty()) {
      if (!Stopping()) ThrowRangeError("Maximum call stack size exceeded");
      return {};
    }
    context->AllowCodeGenerationFromStrings(false);
    private_context.Reset(isolate, context);
  }
  return ExportIn(private_context, private_parts, part, name);
}

MaybeValue CallPart(std::string_view part, Value name,
                    std::span<Value> arguments) {
  if (part == "isolate") is_isolate_layer = true;
  v8::Local<v8::Function> function;
  if (!Read(ExportOf(part, name), &function)) return {};
  return function->Call(CurrentContext(),
                        v8::Undefined(v8::Isolate::GetCurrent()),
                        static_cast<int>(arguments.size()), arguments.data());
}

}  // namespace donky

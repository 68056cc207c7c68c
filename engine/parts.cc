#include "engine/parts.h"

#include <algorithm>

#include "engine/natives.h"

namespace donky {
namespace {

// Each is a bundle in ASCII, and the body of a function of `engine`.
constexpr char kBase[] = {
#embed "engine/base.js"
};
constexpr char kConsole[] = {
#embed "engine/console.js"
};
constexpr char kCrypto[] = {
#embed "engine/crypto.js"
};
constexpr char kEncoding[] = {
#embed "engine/encoding.js"
};
constexpr char kEvents[] = {
#embed "engine/events.js"
};
constexpr char kHttp[] = {
#embed "engine/http.js"
};
constexpr char kIsolate[] = {
#embed "engine/isolate.js"
};
constexpr char kLegacyEncoding[] = {
#embed "engine/legacy-encoding.js"
};
constexpr char kModules[] = {
#embed "engine/modules.js"
};
constexpr char kStreams[] = {
#embed "engine/streams.js"
};
constexpr char kTypescript[] = {
#embed "engine/typescript.js"
};
constexpr char kUrl[] = {
#embed "engine/url.js"
};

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
  v8::Global<v8::Value> exports;
};

Part parts[] = {
    {"base", kBase},
    {"console", kConsole},
    {"crypto", kCrypto},
    {"encoding", kEncoding},
    {"events", kEvents},
    {"http", kHttp},
    {"isolate", kIsolate},
    {"legacy-encoding", kLegacyEncoding},
    {"modules", kModules},
    {"streams", kStreams},
    {"typescript", kTypescript},
    {"url", kUrl},
};

v8::MaybeLocal<v8::Value> Load(Part* part) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (!part->exports.IsEmpty()) return part->exports.Get(isolate);
  const v8::Local<v8::Context> context = CurrentContext();
  // NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): V8 owns the text.
  v8::ScriptCompiler::Source source(
      v8::String::NewExternalOneByte(isolate, new EmbeddedText(part->text))
          .ToLocalChecked(),
      v8::ScriptOrigin(
          v8::String::Concat(isolate, Text("donky:"), Text(part->name))));
  // NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
  v8::Local<v8::String> parameter = Text("engine");
  v8::Local<v8::Function> body;
  Value natives;
  Value exports;
  if (!v8::ScriptCompiler::CompileFunction(context, &source, 1, &parameter)
           .ToLocal(&body) ||
      !Natives().ToLocal(&natives) ||
      !body->Call(context, v8::Undefined(isolate), 1, &natives)
           .ToLocal(&exports)) {
    return {};
  }
  part->exports.Reset(isolate, exports);
  return exports;
}

}  // namespace

v8::MaybeLocal<v8::Value> ExportOf(std::string_view part, Value name) {
  Part* found = std::ranges::find(parts, part, &Part::name);
  Value exports;
  if (found == std::end(parts)) abort();
  if (!Load(found).ToLocal(&exports)) return {};
  return exports.As<v8::Object>()->Get(CurrentContext(), name);
}

v8::MaybeLocal<v8::Value> CallPart(std::string_view part, Value name,
                                   Value arguments) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  Value function;
  if (!ExportOf(part, name).ToLocal(&function)) return {};
  v8::LocalVector<v8::Value> list = ElementsOf(arguments);
  return function.As<v8::Function>()->Call(
      CurrentContext(), v8::Undefined(isolate), static_cast<int>(list.size()),
      list.data());
}

}  // namespace donky

#include "engine/natives.h"

#include "engine/jobs.h"
#include "engine/reader.h"
#include "engine/url.h"
#include "engine/web/url-pattern.h"

namespace donky {
namespace {

double CountTasks() { return static_cast<double>(TaskCount()); }

String DefaultLocale() {
  return Text(v8::Isolate::GetCurrent()->GetDefaultLocale());
}

bool IsScripts(Value file) {
  String name;
  return !Is(file, &name) || !Utf8(name).starts_with("donky:");
}

// V8's description runs none of the script's getters.
Value DescribeThrown(Value thrown) {
  constexpr int kMaxFrames = 12;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Message> message =
      v8::Exception::CreateMessage(isolate, thrown);
  Value file = message->GetScriptResourceName();
  int line = message->GetLineNumber(CurrentContext()).FromMaybe(0);
  int column = message->GetStartColumn() + 1;
  if (!IsScripts(file)) {
    file = v8::Undefined(isolate);
    line = column = 0;
    const auto stack = v8::StackTrace::CurrentStackTrace(isolate, kMaxFrames);
    for (int i = 0; i < stack->GetFrameCount() && line == 0; ++i) {
      const auto frame = stack->GetFrame(isolate, static_cast<uint32_t>(i));
      const String name = frame->GetScriptName();
      if (name.IsEmpty() || !IsScripts(name)) continue;
      file = name;
      line = frame->GetLineNumber();
      column = frame->GetColumn();
    }
  }
  Value fields[] = {message->Get(), file, v8::Integer::New(isolate, line),
                    v8::Integer::New(isolate, column)};
  return v8::Array::New(isolate, fields, std::size(fields));
}

constexpr NativeEntry kNatives[] = {
    {"taskCount", Native<CountTasks>},
    {"defaultLocale", Native<DefaultLocale>},
    {"describeThrown", Native<DescribeThrown>},
    {"hostToUnicode", Native<url::HostToUnicode>},
    {"compileUrlPattern", Native<url_pattern::Compile>},
    {"canonicalizeUrlFields", Native<url_pattern::Canonicalize>},
};

}  // namespace

std::span<const NativeEntry> WebNatives() { return kNatives; }

}  // namespace donky

#include "engine/natives.h"

#include <sys/random.h>

#include <cmath>

#include "engine/compile.h"
#include "engine/contexts.h"
#include "engine/host.h"
#include "engine/jobs.h"
#include "engine/modules.h"
#include "engine/parts.h"
#include "engine/stop.h"
#include "engine/timers.h"

namespace donky {
namespace {

v8::Global<v8::Object> natives;

template <typename T>
void Return(const CallInfo& info, v8::MaybeLocal<T> result) {
  v8::Local<T> value;
  if (result.ToLocal(&value)) info.GetReturnValue().Set(value);
}

void Use(const CallInfo& info) {
  Return(info,
         ExportOf(*v8::String::Utf8Value(info.GetIsolate(), info[0]), info[1]));
}

void HostFunction(const CallInfo& info) {
  Return(info, NewHostFunction(info[0].As<v8::Uint32>()->Value()));
}

// In steps of 0.1 ms, so that it is a poor tool for timing caches.
void Now(const CallInfo& info) {
  info.GetReturnValue().Set(std::floor(Seconds() * 1e4) / 10);
}

void FillRandom(const CallInfo& info) {
  for (std::span<uint8_t> left = BytesOf(info[0]); !left.empty();) {
    const ssize_t filled = getrandom(left.data(), left.size(), 0);
    if (filled <= 0) abort();
    left = left.subspan(static_cast<size_t>(filled));
  }
}

void Utf8Length(const CallInfo& info) {
  if (!info[0]->IsString()) return;
  info.GetReturnValue().Set(static_cast<double>(
      info[0].As<v8::String>()->Utf8Length(info.GetIsolate())));
}

void WriteUtf8(const CallInfo& info) {
  if (!info[0]->IsString()) return;
  v8::Isolate* isolate = info.GetIsolate();
  const std::span<uint8_t> to = BytesOf(info[1]);
  size_t read = 0;
  const size_t written =
      to.empty() ? 0
                 : info[0].As<v8::String>()->WriteUtf8(
                       isolate, reinterpret_cast<char*>(to.data()), to.size(),
                       v8::String::WriteFlags::kReplaceInvalidUtf8, &read);
  Value counts[] = {v8::Number::New(isolate, static_cast<double>(read)),
                    v8::Number::New(isolate, static_cast<double>(written))};
  info.GetReturnValue().Set(v8::Array::New(isolate, counts, 2));
}

void ReadUtf8(const CallInfo& info) {
  const std::span<uint8_t> from = BytesOf(info[0]);
  if (from.size() > v8::String::kMaxLength) {
    ThrowRangeError("Invalid string length");
    return;
  }
  info.GetReturnValue().Set(
      Text({reinterpret_cast<char*>(from.data()), from.size()}));
}

// A script can make the loader pass anything, by changing built-in methods.
template <void (*kFunction)(const CallInfo&)>
void WithSource(const CallInfo& info) {
  if (info[0]->IsString() && info[1]->IsString()) {
    kFunction(info);
  } else {
    ThrowTypeError("A source and its name must be strings.");
  }
}

void Run(const CallInfo& info) {
  Return(info, RunScript({info[0], info[1], info[2], info[3]}));
}

void CommonJs(const CallInfo& info) {
  Return(info, CompileCommonJs({info[0], info[1], info[2]}));
}

void Function(const CallInfo& info) {
  v8::LocalVector<v8::String> names(info.GetIsolate());
  for (uint32_t i = 0; i < info[4].As<v8::Array>()->Length(); ++i) {
    names.push_back(ElementOf(info[4], i).As<v8::String>());
  }
  Return(info, CompileFunction({info[0], info[1], info[2], info[3]},
                               {names.data(), names.size()}));
}

void Check(const CallInfo& info) {
  bool accepted = false;
  if (Precompile({info[0], info[1], info[2], info[3]}, info[4]).To(&accepted)) {
    info.GetReturnValue().Set(accepted);
  }
}

void Within(const CallInfo& info);

void Cache(const CallInfo& info) {
  Return(info, CacheOf({info[0], info[1], v8::Undefined(info.GetIsolate())},
                       info[2]));
}

constexpr std::pair<const char*, v8::FunctionCallback> kNatives[] = {
    {"use", Use},
    {"hostFunction", HostFunction},
    {"report", [](const CallInfo& info) { ReportUncaught(info[0]); }},
    {"clone", [](const CallInfo& info) { Return(info, Clone(info[0])); }},
    {"now", Now},
    {"stopCount",
     [](const CallInfo& info) { info.GetReturnValue().Set(StopCount()); }},
    {"setTimeout", SetTimeout},
    {"fillRandom", FillRandom},
    {"utf8Length", Utf8Length},
    {"writeUtf8", WriteUtf8},
    {"readUtf8", ReadUtf8},
    {"runScript", WithSource<Run>},
    {"compileCommonJs", WithSource<CommonJs>},
    {"compileModule", WithSource<modules::Compile>},
    {"cacheOf", WithSource<Cache>},
    {"synthesize", modules::Synthesize},
    {"requests", modules::Requests},
    {"link", modules::Link},
    {"evaluate", modules::Evaluate},
    {"namespace", modules::Namespace},
    {"instantiate", modules::Instantiate},
    {"onImport", modules::OnImport},
    {"compileFunction", WithSource<Function>},
    {"precompile", WithSource<Check>},
    {"newContext", contexts::New},
    {"within", Within},
    {"serialize", contexts::Serialize},
    {"deserialize", contexts::Deserialize},
    {"markAsHandle",
     [](const CallInfo& info) { MarkAsHandle(info[0].As<v8::Object>()); }},
    {"watch", contexts::Watch},
    {"takeCollected", contexts::TakeCollected},
    {"heapStatistics", contexts::HeapStatistics},
    {"isProxy",
     [](const CallInfo& info) {
       info.GetReturnValue().Set(info[0]->IsProxy());
     }},
};

void Within(const CallInfo& info) {
  v8::Isolate* isolate = info.GetIsolate();
  const v8::Context::Scope entered(
      info[0].As<v8::Object>()->GetCreationContextChecked(isolate));
  for (const auto& [name, callback] : kNatives) {
    if (info[1]->StrictEquals(Text(name))) Return(info, NewFunction(callback));
  }
}

}  // namespace

v8::MaybeLocal<v8::Value> Natives() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (!natives.IsEmpty()) return natives.Get(isolate);
  const v8::Local<v8::Object> object = v8::Object::New(isolate);
  for (const auto& [name, callback] : kNatives) {
    v8::Local<v8::Function> function;
    if (!NewFunction(callback).ToLocal(&function) ||
        object->CreateDataProperty(CurrentContext(), Text(name), function)
            .IsNothing()) {
      return {};
    }
  }
  natives.Reset(isolate, object);
  return object;
}

}  // namespace donky

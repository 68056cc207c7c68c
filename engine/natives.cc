#include "engine/natives.h"

#include <array>
#include <cmath>
#include <ranges>

#include "engine/built-ins.h"
#include "engine/clone.h"
#include "engine/compile.h"
#include "engine/contexts.h"
#include "engine/dropped.h"
#include "engine/globals.h"
#include "engine/host.h"
#include "engine/jobs.h"
#include "engine/modules.h"
#include "engine/parts.h"
#include "engine/process.h"
#include "engine/reader.h"
#include "engine/shared-buffer.h"
#include "engine/stop.h"
#include "engine/timers.h"
#include "engine/uncaught.h"
#include "engine/url.h"
#include "engine/utf8.h"
#include "engine/warm-up.h"

namespace donky {
namespace {

using Function = v8::Local<v8::Function>;

v8::Global<v8::Object> natives;

MaybeValue Use(String part, String name) { return ExportOf(Utf8(part), name); }

MaybeValue UsePrivate(String part, String name) {
  return PrivateExportOf(Utf8(part), name);
}

v8::MaybeLocal<v8::Promise> Then(v8::Local<v8::Promise> promise,
                                 Function on_value, Function on_thrown) {
  return promise->Then(CurrentContext(), on_value, on_thrown);
}

// In steps of 0.1 ms, so that it is a poor tool for timing caches.
double Now() { return std::floor(Seconds() * 1e4) / 10; }

double CallNumber() { return static_cast<double>(Turn::Call()); }

MaybeValue Run(String name, String text, Cache cache, Offsets offsets) {
  return RunScript({name, text, cache, offsets});
}

v8::MaybeLocal<v8::Function> CommonJs(String name, String text, Cache cache,
                                      Offsets offsets) {
  return CompileCommonJs({name, text, cache, offsets});
}

v8::MaybeLocal<v8::Function> Closure(String name, String text, Cache cache,
                                     Offsets offsets,
                                     List<v8::String> parameters) {
  return CompileFunction({name, text, cache, offsets},
                         {parameters.data(), parameters.size()});
}

std::optional<bool> Check(String name, String text, Cache cache,
                          Offsets offsets, String format) {
  return Precompile({name, text, cache, offsets}, format);
}

v8::MaybeLocal<v8::Uint8Array> MakeCache(String name, String text,
                                         String format) {
  return CacheOf({name, text}, format);
}

bool IsProxy(Value value) { return value->IsProxy(); }
bool IsPromise(Value value) { return value->IsPromise(); }

v8::MaybeLocal<v8::Function> Within(v8::Local<v8::Object> global, String name);

constexpr NativeEntry kNatives[] = {
    {"use", Native<Use>},
    {"usePrivate", Native<UsePrivate>},
    {"originals", Native<built_ins::Globals>},
    {"firstOriginals", Native<built_ins::FirstOriginals>},
    {"snapshots", Native<built_ins::Snapshots>},
    {"sharedKeys", Native<built_ins::SharedKeys>},
    {"share", Native<built_ins::Share>},
    {"global", Native<SealedGlobal>},
    {"then", Native<Then>},
    {"hostFunction", Native<NewHostFunction>},
    {"report", Native<HandleUncaught>},
    {"offerUncaught", Native<OfferUncaught>},
    {"onUncaught", Native<OnUncaught>},
    {"processSettings", Native<process::Settings>},
    {"onProcessSettings", Native<process::OnSettings>},
    {"onExit", Native<process::OnExit>},
    {"runExitHook", Native<process::RunExitHook>},
    {"asyncContext", Native<AsyncContext>},
    {"setAsyncContext", Native<SetAsyncContext>},
    {"nextTick", Native<NextTick>},
    {"clone", Native<Clone>},
    {"now", Native<Now>},
    {"call", Native<CallNumber>},
    {"stopCount", Native<StopCount>},
    {"setTimeout", SetQuietTimeout},
    {"setScriptTimeout", SetTimeout},
    {"setInterval", SetInterval},
    {"setImmediate", SetImmediate},
    {"clearTimer", Native<ClearTimer>},
    {"refTimer", Native<RefTimer>},
    {"whenDropped", Native<WhenDropped>},
    {"forgetDropped", Native<ForgetDropped>},
    {"utf8Length", Native<utf8::Length>},
    {"writeUtf8", Native<utf8::Write>},
    {"readUtf8", Native<utf8::Decode>},
    {"parseUrl", Native<url::Parse>},
    {"setInUrl", Native<url::Set>},
    {"findInQuery", Native<url::FindInQuery>},
    {"parseQuery", Native<url::ParseQuery>},
    {"writeQuery", Native<url::WriteQuery>},
    {"runScript", Native<Run>},
    {"compileCommonJs", Native<CommonJs>},
    {"compileModule", Native<modules::Compile>},
    {"cacheOf", Native<MakeCache>},
    {"synthesize", Native<modules::Synthesize>},
    {"requests", Native<modules::Requests>},
    {"attributes", Native<modules::Attributes>},
    {"isAsync", Native<modules::IsAsync>},
    {"statusOf", Native<modules::StatusOf>},
    {"evaluate", Native<modules::Evaluate>},
    {"namespace", Native<modules::Namespace>},
    {"instantiate", Native<modules::Instantiate>},
    {"onImport", Native<modules::OnImport>},
    {"compileFunction", Native<Closure>},
    {"precompile", Native<Check>},
    {"newContext", Native<contexts::New>},
    {"within", Native<Within>},
    {"serialize", Native<contexts::Serialize>},
    {"deserialize", Native<contexts::Deserialize>},
    {"markAsHandle", Native<MarkAsHandle>},
    {"watch", Native<contexts::Watch>},
    {"takeCollected", Native<contexts::TakeCollected>},
    {"heapStatistics", Native<contexts::HeapStatistics>},
    {"onMeta", Native<contexts::OnMeta>},
    {"attachRegion", Native<AttachRegion>},
    {"isProxy", Native<IsProxy>},
    {"isPromise", Native<IsPromise>},
};

v8::MaybeLocal<v8::Function> Within(v8::Local<v8::Object> global, String name) {
  v8::Local<v8::Context> context;
  if (global->GetCreationContext(v8::Isolate::GetCurrent()).ToLocal(&context)) {
    const v8::Context::Scope entered(context);
    for (const auto& [known, callback] : kNatives) {
      if (name->StringEquals(Text(known))) return NewFunction(callback);
    }
  }
  ThrowTypeError("There is no such context, or no such native.");
  return {};
}

std::array<std::span<const NativeEntry>, 10> Tables() {
  return {kNatives,          CompressionNatives(), CryptoNatives(),
          InspectNatives(),  NodeNatives(),        WebNatives(),
          DebuggerNatives(), ErrorNatives(),       HandleNatives(),
          ReplNatives()};
}

// The data is the native's place in the tables.
void CallAndSpoil(const CallInfo& info) {
  uint32_t index = 0;
  if (!Read(info.Data(), &index)) return;
  for (const std::span<const NativeEntry> table : Tables()) {
    if (index < table.size()) {
      warm_up::Spoil("it has called the engine's ", table[index].first);
      table[index].second(info);
      return;
    }
    index -= static_cast<uint32_t>(table.size());
  }
}

}  // namespace

MaybeValue Natives() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (!natives.IsEmpty()) return natives.Get(isolate);
  const v8::Local<v8::Object> object = v8::Object::New(isolate);
  if (object->SetPrototype(CurrentContext(), v8::Null(isolate)).IsNothing()) {
    return {};
  }
  const auto tables = Tables();
  uint32_t index = 0;
  for (const auto& [name, callback] : std::views::join(tables)) {
    const Value place = v8::Integer::NewFromUnsigned(isolate, index++);
    const auto made = warm_up::CanUndo(name) ? NewFunction(callback)
                                             : NewFunction(CallAndSpoil, place);
    Function function;
    if (!made.ToLocal(&function) ||
        object->CreateDataProperty(CurrentContext(), Text(name), function)
            .IsNothing()) {
      return {};
    }
  }
  natives.Reset(isolate, object);
  return object;
}

}  // namespace donky

#include "engine/warm-up.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "allocators/page-cache.h"
#include "donky/guest.h"
#include "engine/calls.h"
#include "engine/collect.h"
#include "engine/dropped.h"
#include "engine/globals.h"
#include "engine/jobs.h"
#include "engine/parts.h"
#include "engine/stop.h"
#include "engine/timers.h"
#include "engine/workers.h"

// From our patches to V8, in src/heap/rollback.cc and src/codegen/warm-up.cc.
extern "C" {
const char* v8_rollback_save(v8::Isolate* isolate);
const char* v8_rollback_undo();
void v8_compile_scripts(v8::Isolate* isolate,
                        int (*tiers)(v8::Local<v8::Value> name, size_t size));
void v8_watch_functions(v8::Isolate* isolate);
void v8_promote_functions(v8::Isolate* isolate);
void v8_choose_functions(v8::Isolate* isolate, int least_work);
void v8_optimize_functions(v8::Isolate* isolate, bool (*go_on)());
void v8_release_functions(v8::Isolate* isolate);
void v8_grow_young_generation(v8::Isolate* isolate);
}

namespace donky::warm_up {
namespace {

constexpr std::string_view kUndoable[] = {
    // Their work ends with its call.
    "clearTimer", "forgetDropped", "nextTick", "offerUncaught", "refTimer",
    "report", "setAsyncContext", "setImmediate", "setInterval",
    "setScriptTimeout", "setTimeout", "then", "whenDropped",
    // They call OnPartLoaded().
    "global", "use", "usePrivate",
    // The rest read, or make new values.
    "agree", "applyRsa", "areEqual", "asyncContext", "bytesToText", "call",
    "callerSource", "canonicalizeUrlFields", "clone", "compareBytes",
    "compileUrlPattern", "crc32", "defaultLocale", "describeThrown",
    "fillRandom", "findBytes", "findInQuery", "frames", "freeMemory", "hash",
    "hkdf", "hostFunction", "hostToUnicode", "inspectClass", "inspectKeys",
    "inspectKind", "inspectState", "isDetachable", "isOfType", "isPromise",
    "isProxy", "isValidText", "isWideCharacter", "keyFromParts", "keyParts",
    "namespace", "now", "parseQuery", "parseUrl", "pbkdf2", "processSettings",
    "readKey", "readUtf8", "setInUrl", "showInConsole", "sign", "statusOf",
    "stopCount", "swapBytes", "taskCount", "textToBytes", "utf8Length",
    "webClassOf", "writeKey", "writeQuery", "writeUtf8"};

// In bytes of bytecode for each call. Below it, optimised code saves less than
// it costs when a real call takes another path.
constexpr int kLeastWork = 1000;

// Since the last save.
std::string spoiler;
std::vector<std::string_view> loaded_parts;
bool is_saved = false;
double last_timer = 0;
int calls = 0;

// Optimising takes longer than a short call does, and is lost at its end.
constexpr double kShortCallSeconds = 0.02;
bool has_short_calls = false;
// When V8 first wanted to optimise in this call.
double first_asked = 0;

// How much more text may be compiled ahead, and until when to optimise.
size_t text_left = 0;
size_t baseline_text_left = 0;
double deadline = 0;

Value Spoilt(const char* reason) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (reason == nullptr) return v8::Undefined(isolate);
  v8::LocalVector<v8::Value> texts(isolate, {Text(reason)});
  for (const std::string_view part : loaded_parts) texts.push_back(Text(part));
  return v8::Array::New(isolate, texts.data(), texts.size());
}

// Baseline code takes several times the memory of its text.
int TiersFor(Value name, size_t size) {
  constexpr std::string_view kOwn = "donky:";
  String text;
  const std::string file = Is(name, &text) ? Utf8(text) : "";
  const bool is_private =
      file.starts_with(kOwn) && IsPrivatePart(file.substr(kOwn.size()));
  if (is_private || size > text_left) return 0;
  text_left -= size;
  if (file.starts_with(kOwn) || file.starts_with("node:") ||
      size > baseline_text_left)
    return 1;
  baseline_text_left -= size;
  return 2;
}

MaybeValue Prepare(const List<v8::Value>& parts) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  for (const Value each : parts) {
    String name;
    if (!Read(each, &name)) return {};
    const std::string part = Utf8(name);
    const auto load = IsPrivatePart(part) ? PrivateExportOf : ExportOf;
    if (load(part, Text("default")).IsEmpty()) return {};
  }
  if (!MakeLazyGlobals()) return {};
  text_left = donky_memory_limit() / 32;
  baseline_text_left = text_left / 4;
  v8_compile_scripts(isolate, TiersFor);
  return v8::Undefined(isolate);
}

const char* Save() {
  if (workers::Limit() != 0) return "it has background threads";
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  is_saved = true;
  last_timer = LastTimerId();
  const char* failure = v8_rollback_save(isolate);
  v8_watch_functions(isolate);
  return failure;
}

const char* Undo() {
  is_saved = false;
  if (!spoiler.empty()) return spoiler.c_str();
  if (AnyIsOpen() || HasOrphans() ||
      !std::isinf(std::min(NextJobTime(), NextTimerTime()))) {
    return "it has left work";
  }
  if (const char* failure = v8_rollback_undo()) return failure;
  SetLastTimerId(last_timer);
  v8_promote_functions(v8::Isolate::GetCurrent());
  ++calls;
  return nullptr;
}

void Optimize(double seconds) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (deadline == 0) v8_choose_functions(isolate, kLeastWork * calls);
  deadline = Seconds() + seconds;
  v8_optimize_functions(isolate,
                        [] { return Seconds() < deadline && !Stopping(); });
}

// A call should need no collection, and no message for its first new pages.
void Finish() {
  v8_release_functions(v8::Isolate::GetCurrent());
  CompileForClones();
  CollectForClones();
  has_short_calls = true;
  v8_grow_young_generation(v8::Isolate::GetCurrent());
  PageCache::Trim();
  PageCache::PrepareAll(kHugePageSize);
}

}  // namespace

MaybeValue TakeStep(String name, const List<v8::Value>& arguments) {
  const std::string step = Utf8(name);
  if (step == "prepare") return Prepare(arguments);
  if (step == "save") return Spoilt(Save());
  if (step == "undo") return Spoilt(Undo());
  if (double seconds = 0; step == "optimize") {
    if (arguments.empty() || !Read(arguments[0], &seconds)) return {};
    Optimize(seconds);
  } else {
    Finish();
  }
  return v8::Undefined(v8::Isolate::GetCurrent());
}

bool CanUndo(std::string_view native) {
  return std::ranges::count(kUndoable, native) != 0;
}

void Spoil(std::string_view how, std::string_view what) {
  if (is_saved) spoiler.assign(how).append(what);
}

void OnPartLoaded(std::string_view part) {
  if (!is_saved) return;
  loaded_parts.push_back(part);
  Spoil("it has loaded the runtime's part ", part);
}

extern "C" bool v8_may_optimize() {
  if (is_saved) return false;
  if (!has_short_calls) return true;
  if (first_asked == 0) first_asked = Seconds();
  return Seconds() - first_asked > kShortCallSeconds;
}

}  // namespace donky::warm_up

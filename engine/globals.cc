#include "engine/globals.h"

#include <algorithm>
#include <tuple>

#include "engine/built-ins.h"
#include "engine/jobs.h"
#include "engine/parts.h"
#include "engine/reader.h"
#include "engine/timers.h"

namespace donky {
namespace {

using Group = GlobalGroup;

struct Global {
  std::string_view name;
  // The part that exports it, or else a function.
  const char* part;
  v8::FunctionCallback function;
  Group group;
};

constexpr Global kGlobals[] = {
#include "engine/global-table.inc"
    {"clearInterval", nullptr, Native<ClearTimer>, Group::kWeb},
    {"clearTimeout", nullptr, Native<ClearTimer>, Group::kWeb},
    {"queueMicrotask", nullptr, QueueMicrotask, Group::kWeb},
    {"setInterval", nullptr, SetInterval, Group::kWeb},
    {"setTimeout", nullptr, SetTimeout, Group::kWeb},
    {"fetch", "http", nullptr, Group::kFetch},
};

MaybeValue Make(const Global& global) {
  if (global.part != nullptr) return ExportOf(global.part, Text(global.name));
  v8::Local<v8::Function> function;
  if (!NewFunction(global.function).ToLocal(&function)) return {};
  function->SetName(Text(global.name));
  return function;
}

void Load(v8::Local<v8::Name> /*name*/,
          const v8::PropertyCallbackInfo<v8::Value>& info) {
  uint32_t index = 0;
  Value value;
  if (Read(info.Data(), &index) && Make(kGlobals[index]).ToLocal(&value)) {
    info.GetReturnValue().Set(value);
  }
}

void Install(uint32_t index) {
  const v8::Local<v8::Context> context = CurrentContext();
  std::ignore = context->Global()->SetLazyDataProperty(
      context, Text(kGlobals[index].name), Load,
      v8::Integer::NewFromUnsigned(v8::Isolate::GetCurrent(), index),
      v8::DontEnum);
}

// The handlers of the global object's events, such as `onerror`. Their part is
// not loaded until one is set.
constexpr std::string_view kHandlers[] = {"onerror", "onrejectionhandled",
                                          "onunhandledrejection"};
bool has_set_handler = false;

void GetHandler(v8::Local<v8::Name> name,
                const v8::PropertyCallbackInfo<v8::Value>& info) {
  Value arguments[] = {name};
  Value handler = v8::Null(info.GetIsolate());
  if (!has_set_handler ||
      CallPart("global-events", Text("getHandler"), arguments)
          .ToLocal(&handler)) {
    info.GetReturnValue().Set(handler);
  }
}

void SetHandler(v8::Local<v8::Name> name, Value handler,
                const v8::PropertyCallbackInfo<v8::Boolean>& /*info*/) {
  Value arguments[] = {name, handler};
  has_set_handler = true;
  std::ignore = CallPart("global-events", Text("setHandler"), arguments);
}

void InstallHandlers() {
  const v8::Local<v8::Context> context = CurrentContext();
  for (const std::string_view name : kHandlers) {
    std::ignore = context->Global()->SetNativeDataProperty(
        context, Text(name), GetHandler, SetHandler, {}, v8::DontEnum);
  }
}

// Node's timers take the place of the web's. Any other global that has the name
// is from a snapshot's own script or host, and stays.
bool MakeRoom(std::string_view name) {
  const v8::Local<v8::Context> context = CurrentContext();
  const bool is_web = std::ranges::any_of(kGlobals, [&](const auto& each) {
    return each.name == name && each.group == Group::kWeb;
  });
  return is_web
             ? context->Global()->Delete(context, Text(name)).FromMaybe(false)
             : !context->Global()
                    ->HasOwnProperty(context, Text(name))
                    .FromMaybe(true);
}

}  // namespace

void InstallGlobals(Group group) {
  for (uint32_t i = 0; i < std::size(kGlobals); ++i) {
    if (kGlobals[i].group != group) continue;
    if (group != Group::kNode || MakeRoom(kGlobals[i].name)) Install(i);
  }
  if (group == Group::kWeb) InstallHandlers();
}

// Asking for a descriptor runs no getter of a script's.
bool MakeLazyGlobals() {
  const v8::Local<v8::Context> context = CurrentContext();
  return std::ranges::all_of(kGlobals, [&](const Global& each) {
    return !context->Global()
                ->GetOwnPropertyDescriptor(context, Text(each.name))
                .IsEmpty();
  });
}

MaybeValue SealedGlobal(Value name) {
  String text;
  if (!Is(name, &text)) return v8::Undefined(v8::Isolate::GetCurrent());
  const std::string wanted = Utf8(text);
  const Global* global = std::ranges::find_if(kGlobals, [&](const auto& each) {
    return each.name == wanted && each.group != Group::kNode;
  });
  if (global != std::end(kGlobals)) return Make(*global);
  return built_ins::Globals()->Get(CurrentContext(), text);
}

}  // namespace donky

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

struct Global {
  std::string_view name;
  // The part that exports it, or else a function.
  const char* part;
  v8::FunctionCallback function;
};

// `fetch` is first, and is installed only if the host grants it.
constexpr Global kGlobals[] = {
    {"fetch", "http"},
    {"AbortController", "events"},
    {"AbortSignal", "events"},
    {"ByteLengthQueuingStrategy", "streams"},
    {"CountQueuingStrategy", "streams"},
    {"CryptoKey", "crypto"},
    {"DOMException", "base"},
    {"Event", "events"},
    {"EventTarget", "events"},
    {"Headers", "http"},
    {"ReadableByteStreamController", "streams"},
    {"ReadableStream", "streams"},
    {"ReadableStreamBYOBReader", "streams"},
    {"ReadableStreamBYOBRequest", "streams"},
    {"ReadableStreamDefaultController", "streams"},
    {"ReadableStreamDefaultReader", "streams"},
    {"Request", "http"},
    {"Response", "http"},
    {"TextDecoder", "encoding"},
    {"TextDecoderStream", "encoding-streams"},
    {"TextEncoder", "encoding"},
    {"TextEncoderStream", "encoding-streams"},
    {"TransformStream", "streams"},
    {"TransformStreamDefaultController", "streams"},
    {"URL", "url"},
    {"URLSearchParams", "url"},
    {"WritableStream", "streams"},
    {"WritableStreamDefaultController", "streams"},
    {"WritableStreamDefaultWriter", "streams"},
    {"atob", "base"},
    {"btoa", "base"},
    {"clearInterval", nullptr, Native<ClearTimer>},
    {"clearTimeout", nullptr, Native<ClearTimer>},
    {"console", "console"},
    {"crypto", "crypto"},
    {"performance", "performance"},
    {"queueMicrotask", nullptr, QueueMicrotask},
    {"self", "base"},
    {"setInterval", nullptr, SetInterval},
    {"setTimeout", nullptr, SetTimeout},
    {"structuredClone", "base"},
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

}  // namespace

void InstallGlobals() {
  for (uint32_t i = 1; i < std::size(kGlobals); ++i) Install(i);
}

void InstallFetch() { Install(0); }

MaybeValue SealedGlobal(Value name) {
  String text;
  if (!Is(name, &text)) return v8::Undefined(v8::Isolate::GetCurrent());
  const Global* global = std::ranges::find(kGlobals, Utf8(text), &Global::name);
  if (global != std::end(kGlobals)) return Make(*global);
  return built_ins::Globals()->Get(CurrentContext(), text);
}

}  // namespace donky
